module github.com/steadq-go/steadq/testkit/crashlab

go 1.26.0

require (
	github.com/hanwen/go-fuse/v2 v2.12.1
	github.com/spf13/pflag v1.1.0
	github.com/steadq-go/steadq v0.0.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/fxamacker/cbor/v2 v2.10.0 // indirect
	github.com/netresearch/go-cron v0.19.0 // indirect
	github.com/x448/float16 v0.8.4 // indirect
)

replace github.com/steadq-go/steadq => ../..
