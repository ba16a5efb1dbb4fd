module github.com/steadq-go/steadq/testkit/bench

go 1.26.0

replace github.com/steadq-go/steadq => ../..

require (
	github.com/mattn/go-sqlite3 v1.14.53
	github.com/steadq-go/steadq v0.0.0-00010101000000-000000000000
	golang.org/x/sys v0.51.0
	maragu.dev/goqite v0.4.0
)

require (
	github.com/fxamacker/cbor/v2 v2.10.0 // indirect
	github.com/netresearch/go-cron v0.19.0 // indirect
	github.com/x448/float16 v0.8.4 // indirect
)
