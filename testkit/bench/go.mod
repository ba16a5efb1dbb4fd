module github.com/steadq-go/steadq/testkit/bench

go 1.26.0

replace github.com/steadq-go/steadq => ../..

require (
	github.com/mattn/go-sqlite3 v1.14.53
	github.com/riverqueue/river v0.51.2
	github.com/riverqueue/river/riverdriver/riversqlite v0.51.2
	github.com/steadq-go/steadq v0.0.0-00010101000000-000000000000
	golang.org/x/sys v0.51.0
	maragu.dev/goqite v0.4.0
)

require (
	github.com/fxamacker/cbor/v2 v2.10.0 // indirect
	github.com/netresearch/go-cron v0.19.0 // indirect
	github.com/riverqueue/river/riverdriver v0.51.2 // indirect
	github.com/riverqueue/river/rivershared v0.51.2 // indirect
	github.com/riverqueue/river/rivertype v0.51.2 // indirect
	github.com/tidwall/gjson v1.20.0 // indirect
	github.com/tidwall/match v1.2.0 // indirect
	github.com/tidwall/pretty v1.2.1 // indirect
	github.com/tidwall/sjson v1.2.5 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/sync v0.24.0 // indirect
)
