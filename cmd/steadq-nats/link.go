package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/duration"
)

const linkHelp = `A password is read from NATS_PASSWORD and a token from NATS_TOKEN, or either from
the URL. An outage is reported and waited out. Credentials that are refused exit
5, any other wrong set-up 1, and a wrong command line 64.
`

// retryPause is the wait between two tries at the server.
const retryPause = 250 * time.Millisecond

// A link is the connection to the servers. It tells an outage, which is waited out, from a wrong set-up.
type link struct {
	urls                             string
	timeout                          time.Duration
	creds, nkey, user, cert, key, ca string
	tlsFirst                         bool
	domain                           string

	conn             *nats.Conn
	js               jetstream.JetStream
	fail             context.CancelCauseFunc // ends the command
	trouble, warning notice
}

// declare uses the names that the nats command has for the same things.
func (l *link) declare(flags *pflag.FlagSet) {
	duration.Var(flags, &l.timeout, "timeout", 5*time.Second,
		"try again if the server has not answered in this `DURATION`")
	flags.StringVar(&l.creds, "creds", "", "credentials `FILE` (or NATS_CREDS)")
	flags.StringVar(&l.nkey, "nkey", "", "`FILE` with an NKey seed (or NATS_NKEY)")
	flags.StringVar(&l.user, "user", "", "user `NAME` (or NATS_USER)")
	flags.StringVar(&l.cert, "tlscert", "", "client certificate `FILE` (or NATS_CERT)")
	flags.StringVar(&l.key, "tlskey", "", "`FILE` with its private key (or NATS_KEY)")
	flags.StringVar(&l.ca, "tlsca", "", "`FILE` of authorities to trust (or NATS_CA)")
	flags.BoolVar(&l.tlsFirst, "tlsfirst", false, "begin TLS before the server's greeting")
	flags.StringVar(&l.domain, "js-domain", "", "`NAME` of the JetStream domain")
}

func (l *link) check(urls string) error {
	for variable, value := range map[string]*string{
		"NATS_CREDS": &l.creds, "NATS_NKEY": &l.nkey, "NATS_USER": &l.user,
		"NATS_CERT": &l.cert, "NATS_KEY": &l.key, "NATS_CA": &l.ca,
	} {
		*value = cmp.Or(*value, os.Getenv(variable))
	}
	l.urls = urls
	if l.timeout < 100*time.Millisecond || l.timeout > time.Hour {
		return errors.New("--timeout must be from 100ms to 1h")
	} else if (l.cert == "") != (l.key == "") {
		return errors.New("give both --tlscert and --tlskey")
	}
	_, err := hostsOf(urls)
	return err
}

// hostsOf returns the servers without their passwords. It refuses a URL with no host, for which the client would
// choose one by itself.
func hostsOf(urls string) (string, error) {
	var hosts []string
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return "", errors.New("each URL must be nats://HOST:PORT, or the same with tls, ws or wss")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

func (l *link) credentials() (options []nats.Option, err error) {
	options = append(options, nats.UserInfo(l.user, os.Getenv("NATS_PASSWORD")), nats.Token(os.Getenv("NATS_TOKEN")))
	if l.creds != "" {
		options = append(options, nats.UserCredentials(l.creds))
	}
	if l.cert != "" {
		options = append(options, nats.ClientCert(l.cert, l.key))
	}
	if l.ca != "" {
		options = append(options, nats.RootCAs(l.ca))
	}
	if l.tlsFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if l.nkey == "" {
		return options, nil
	}
	nkey, err := nats.NkeyOptionFromSeed(l.nkey)
	return append(options, nkey), err
}

// connect waits for a server. From then on the client reconnects by itself, and fail is called if it cannot.
func (l *link) connect(ctx context.Context, fail context.CancelCauseFunc) error {
	l.fail = fail
	hosts, _ := hostsOf(l.urls)
	options, err := l.credentials()
	if err != nil {
		return refusal(hosts, err)
	}
	options = append(options,
		nats.Name("steadq-nats"), nats.Timeout(l.timeout), nats.PingInterval(4*l.timeout),
		nats.MaxReconnects(-1), nats.ReconnectWait(retryPause),
		nats.ReconnectBufSize(-1), // what is sent during an outage fails, rather than arrives when it is stale
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { l.trouble.say("lost the server: %v; waiting", err) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			l.trouble.say("cannot reconnect: %s", whyUnreachable(err))
		}),
		nats.ReconnectHandler(func(*nats.Conn) { l.trouble.over("connected again") }),
		// The client gives up when a server has refused its credentials twice.
		nats.ClosedHandler(func(conn *nats.Conn) { fail(refusal(hosts, cmp.Or(conn.LastError(), io.EOF))) }),
		// A request that is not permitted gets no answer, so only this tells it from an outage.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				fail(setupErrorf("%w; grant the user that subject", err))
			} else {
				l.trouble.say("%v", err)
			}
		}))
	for {
		if l.conn, err = nats.Connect(l.urls, options...); err == nil {
			break
		} else if !isUnreachable(err) {
			return refusal(hosts, err)
		}
		l.trouble.say("cannot reach %s: %s; waiting", hosts, whyUnreachable(err))
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
	}
	l.trouble.over("connected")
	if l.domain == "" {
		l.js, err = jetstream.New(l.conn)
	} else {
		l.js, err = jetstream.NewWithDomain(l.conn, l.domain)
	}
	return err
}

// warnOfOldCluster is for a stream with replicas. When a leader is killed, those of server 2.9 can give one message
// different sequences. The consumer then skips a message, and no client can tell.
func (l *link) warnOfOldCluster(stream jetstream.StreamConfig) {
	if version := l.conn.ConnectedServerVersion(); stream.Replicas > 1 && isOldServer(version) {
		l.warning.say("nats-server %s can lose jobs of stream %s when a server fails; upgrade to 2.14 or later",
			version, stream.Name)
	}
}

func isOldServer(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && major == 2 && minor < 10
}

// await repeats look until the servers answer. What is wrong with the set-up at the start is an error at once.
func (l *link) await(ctx context.Context, look func(context.Context) error) error {
	for {
		err := l.ask(ctx, look)
		switch {
		case err == nil:
			l.trouble.over("JetStream is answering")
			return nil
		case errors.Is(err, nats.ErrNoResponders): // later on, it may be only a broken route
			return setupErrorf("JetStream does not answer here; start the server with it, or check --js-domain")
		case isSetup(err) || ctx.Err() != nil:
			return err
		}
		l.report(err)
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// ask makes requests within the timeout.
func (l *link) ask(ctx context.Context, requests func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := requests(ctx)
	if isAny(err, jetstream.ErrJetStreamNotEnabled, jetstream.ErrJetStreamNotEnabledForAccount) {
		return setupErrorf("%w; enable it, or use another account", err)
	}
	return err
}

// report tells of a failure while the bridge runs. A server that is starting may deny having a stream that it has,
// so a wrong set-up ends the command only if it lasts.
func (l *link) report(err error) {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, nats.ErrReconnectBufExceeded): // said already
	case errors.Is(err, context.DeadlineExceeded):
		l.trouble.say("no answer from JetStream; waiting")
	case !isSetup(err):
		l.trouble.say("%v; waiting", err)
	case l.trouble.say("%v", err) > 2*l.timeout:
		l.fail(err)
	}
}

// A setupError is something about the servers or the credentials that waiting will not mend.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

func setupErrorf(format string, args ...any) error { return setupError{fmt.Errorf(format, args...)} }

func isSetup(err error) bool { return errors.As(err, new(setupError)) }

func isDenied(err error) bool {
	return isAny(err, nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired,
		nats.ErrPermissionViolation)
}

func refusal(hosts string, err error) error {
	if isDenied(err) {
		return setupErrorf("%s refuses the credentials: %w; check --creds, --nkey, --user and NATS_PASSWORD", hosts, err)
	}
	return setupErrorf("cannot connect to %s: %w; check the URL, the credentials and the TLS options", hosts, err)
}

// isUnreachable reports whether a failure to connect may pass by itself.
func isUnreachable(err error) bool {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op != "remote error" && (network.Timeout() || !errors.Is(err, nats.ErrTLS)) // a TLS alert
	}
	return isAny(err, nats.ErrNoServers, io.EOF) && !errors.Is(err, nats.ErrTLS) ||
		strings.Contains(err.Error(), nats.MAX_CONNECTIONS_ERR)
}

// whyUnreachable leaves out the local port, which would make each try look like new trouble.
func whyUnreachable(err error) string {
	network, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return err.Error()
	} else if network.Op == "read" && network.Timeout() {
		return "it sends no greeting (it may be stalled, need --tlsfirst, or not be NATS)"
	}
	return network.Err.Error()
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
