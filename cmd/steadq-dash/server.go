package main

import (
	"crypto/subtle"
	"embed"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/steadq-go/steadq/core/collector"
)

const (
	maxRequestBytes = 32 << 10 // of the headers, and again of the body
	readTimeout     = 10 * time.Second

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets
var assets embed.FS

type dashboard struct {
	queues    queueSet
	questions openQuestions
	token     string
	readOnly  bool
}

func (d *dashboard) handler() http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", d.servePage)
	private.HandleFunc("POST /action", d.serveAction)
	private.HandleFunc("GET /download/{part}", d.serveDownload)
	private.Handle("GET /assets/{file}", http.FileServerFS(assets))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", d.serveMetrics)
	mux.Handle("/", d.requireToken(http.NewCrossOriginProtection().Handler(private)))
	return http.MaxBytesHandler(mux, maxRequestBytes)
}

// requireToken takes the token from the path. A cookie would also go to every other port of this host.
func (d *dashboard) requireToken(next http.Handler) http.Handler {
	next = http.StripPrefix("/"+d.token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		given, _, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case subtle.ConstantTimeCompare([]byte(given), []byte(d.token)) != 1:
			http.Error(w, "Open the address that `steadq dash` printed. Its token is new at every start.", http.StatusForbidden)
		case !slash:
			http.Redirect(w, r, "/"+d.token+"/", http.StatusSeeOther)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// routeOf also returns the queue that the route names, or nil for the list of all.
func (d *dashboard) routeOf(r *http.Request) (route, *watchedQueue, error) {
	queues, home := d.queues.all(), 0
	if d.queues.lone {
		home = 1
	}
	route, err := parseRoute(r.URL.Query(), len(queues), home)
	if err != nil || route.Queue == 0 {
		return route, nil, err
	}
	return route, queues[route.Queue-1], nil
}

func (d *dashboard) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var sources []collector.Source
	for _, q := range d.queues.all() {
		sources = append(sources, scrapedQueue{q})
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector.New(sources...))
	// One unreadable queue must not hide the others.
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: log.Default()}
	promhttp.HandlerFor(registry, options).ServeHTTP(w, r)
}
