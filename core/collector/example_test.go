package collector_test

import (
	"fmt"
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/collector"
)

func ExampleNew() {
	dir, err := os.MkdirTemp("", "jobs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	q, err := core.Init(dir, &core.InitOptions{Volatile: true})
	if err != nil {
		log.Fatal(err)
	}
	defer q.Close()

	registry := prometheus.NewRegistry() // or prometheus.MustRegister, for the default one
	registry.MustRegister(collector.New(q))

	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), err)
	// Output: steadq_acks_total <nil>
}
