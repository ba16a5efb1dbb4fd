// Steadq-dash serves a dashboard and Prometheus metrics for some queues. It is what `steadq dash` runs,
// and a program of its own so that steadq need not link an HTTP server.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/dashflags"
	"github.com/steadq-go/steadq/core"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("steadq dash: ")
	flags := pflag.NewFlagSet("steadq-dash", pflag.ContinueOnError)
	options := dashflags.Declare(flags)
	asJSON := flags.Bool("json", false, "print the address as JSON")
	if err := flags.Parse(os.Args[1:]); errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil || flags.NArg() == 0 {
		log.Print("give flags and queues as `steadq dash --help` describes")
		os.Exit(int(core.CodeUnsupported))
	}
	if err := serve(flags.Args(), *options, *asJSON); err != nil {
		log.Print(explain(err))
		os.Exit(int(core.Code(err)))
	}
}

func serve(paths []string, options dashflags.Values, asJSON bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	d := &dashboard{token: rand.Text(), readOnly: options.ReadOnly}
	defer d.queues.close()
	if err := d.queues.open(ctx, paths); err != nil {
		return err
	}
	go d.queues.keepScanning(ctx)
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen HOST:PORT", err)
	}
	if err := announce(listener.Addr().(*net.TCPAddr), d.token, asJSON); err != nil {
		return err
	}

	server := &http.Server{
		Handler: d.handler(), MaxHeaderBytes: maxRequestBytes,
		ReadTimeout: readTimeout, WriteTimeout: actionTimeout + readTimeout, IdleTimeout: time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		stop()                                       // a second signal ends the program at once
		return server.Shutdown(context.Background()) // an action under way still gets its answer
	}
}

func announce(address *net.TCPAddr, token string, asJSON bool) error {
	if !address.IP.IsLoopback() {
		log.Print("other machines can reach this address, and the token crosses the network unencrypted; " +
			"prefer an SSH tunnel")
	}
	host := address.String()
	if address.IP.IsUnspecified() {
		host = fmt.Sprint("localhost:", address.Port)
	}
	url := "http://" + host + "/" + token + "/"
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]string{"url": url})
	}
	_, err := fmt.Println(url)
	return err
}
