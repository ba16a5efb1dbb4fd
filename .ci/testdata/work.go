// This worker prints each payload of a queue. It stands in for `steadq work` under qemu, which lets a
// program neither adopt orphans nor execute itself.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/steadq-go/steadq/core"
)

func printPayload(_ context.Context, task *core.Task) error {
	_, err := io.Copy(os.Stdout, task.Payload())
	return err
}

func main() {
	q, err := core.Open(os.Args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	err = q.Work(context.Background(), printPayload, &core.WorkOptions{UntilEmpty: true})
	q.Close()
	if err != nil {
		log.Fatal(err)
	}
}
