package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/steadq-go/steadq/core"
)

func TestHostsOf(t *testing.T) {
	for urls, want := range map[string]string{
		"nats://me:secret@a.test:1, tls://b.test": "a.test:1,b.test", "a.test:1": "a.test:1",
		"": "", ",": "", "a.test,": "", "nats://": "", ":4222": "", "http://a.test": "", "nats://me:secret%@a.test": "",
	} {
		got, err := hostsOf(urls)
		if got != want || (err != nil) != (want == "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q: got %q, %v; want %q", urls, got, err, want)
		}
	}
}

func TestCommandLine(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing") // so that no line gets as far as the network
	for line, want := range map[string]string{
		"": "push or pull", "send": "push or pull", "push Q": "give QUEUE URL SUBJECT", "pull Q U S --nope": "unknown flag",
		"push Q U a.*": "wildcard", "push Q U a..b": "words joined", "pull Q U a.b": "no name for",
		"push Q U S --concurrency=0": "from 1", "pull Q U S --ahead=-1": "from 0", "pull Q U S --ack-wait=1ms": "least 1s",
		"pull Q U S --key-ttl=8d": "1s to 7d", "push Q U S --tlskey=k": "both", "push Q U S --timeout=0": "100ms",
		"pull Q U " + strings.Repeat("s", 200): "200 bytes",
		"pull Q U S --ack-wait=30":             "with a unit", "push Q U S --timeout=1d": "to 1h",
	} {
		args := strings.Fields(line)
		if len(args) > 1 {
			args[1] = missing
		}
		if err := run(t.Context(), args, io.Discard); exitCode(err) != 64 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want exit 64 and %q", line, err, want)
		}
	}
	for line, want := range map[string]string{
		"--help": "steadq-nats pull [flags]", "help push": "--concurrency N", "pull -h": "--tlsca FILE",
		"--version": "commit",
	} {
		var stdout strings.Builder
		if err := run(t.Context(), strings.Fields(line), &stdout); err != nil || !strings.Contains(stdout.String(), want) {
			t.Errorf("%q: got %v and %q, want %q", line, err, stdout.String(), want)
		}
	}
}

func TestASilentServerIsReportedOnce(t *testing.T) {
	t.Parallel()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	r := &rig{t: t, url: listener.Addr().String()}
	push := r.push(newQueue(t), "--timeout=100ms", "--until-empty")
	for range 3 {
		defer must(listener.Accept()).Close()
	}
	push.says("no greeting")
	push.signal(syscall.SIGTERM)
	push.exits(1, "") // its jobs are not done
	equal(t, "complaints", strings.Count(push.said(), "no greeting"), 1)
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	r, q, pair := newRig(t, 1), newQueue(t), must(nkeys.CreateUser())
	seed := filepath.Join(t.TempDir(), "seed")
	check(os.WriteFile(seed, must(pair.Seed()), 0o600))
	users := func(password string) string {
		return fmt.Sprintf(`authorization { users: [{user: admin, password: admin}, {user: me, password: %s}, {nkey: %s},
			{user: reader, password: right, permissions: {publish: ["$JS.API.>"]}}] }`, password, must(pair.PublicKey()))
	}
	r.serve(r.nodes[0], users("right"))
	r.connect(nats.UserInfo("admin", "admin"))
	r.addStream(jetstream.StreamConfig{})
	as := func(user, password string, args ...string) *process {
		return r.bridge([]string{"NATS_USER=" + user, "NATS_PASSWORD=" + password}, args...)
	}
	push, pull := []string{"push", q.Dir(), r.url, "jobs"}, []string{"pull", q.Dir(), r.url, "JOBS", "--slots=1"}

	put(q, "", &core.JobOptions{MaxAttempts: 1})
	r.push(q).exits(5, "refuses the credentials")
	as("me", "wrong", pull...).exits(5, "refuses the credentials")
	as("reader", "right", push...).exits(5, `Publish to "jobs"`)
	r.push(q, "--creds", seed+".missing").exits(1, "seed.missing")
	inURL := r.bridge(nil, "push", q.Dir(), "nats://me:hunter2@"+r.nodes[0].address, "jobs")
	inURL.exits(5, "refuses the credentials")
	equal(t, "the password is shown", strings.Contains(inURL.said(), "hunter2"), false)
	equal(t, "ready", count(q, core.Ready), 1)
	r.push(q, "--nkey", seed, "--until-empty").exits(0, "")

	pushing := as("me", "right", push...)
	pull[1] = newQueue(t).Dir()
	pulling := as("me", "right", pull...)
	pulling.says("created consumer")
	put(q, "", nil)
	awaitCount(t, q, 2, core.Receipt)
	r.nodes[0].kill()
	put(q, "", &core.JobOptions{MaxAttempts: 1})
	r.serve(r.nodes[0], users("changed"))
	pushing.exits(5, "refuses the credentials")
	pulling.exits(5, "refuses the credentials")
	equal(t, "ready", count(q, core.Ready), 1)
}

// token returns a NATS JWT in which the issuer vouches for the subject.
func token(issuer, subject nkeys.KeyPair, kind string, claims map[string]any) string {
	claims["type"], claims["version"] = kind, 2
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." + encode(must(json.Marshal(map[string]any{
		"iss": must(issuer.PublicKey()), "sub": must(subject.PublicKey()), "iat": time.Now().Unix(), "nats": claims,
	})))
	return text + "." + encode(must(issuer.Sign([]byte(text))))
}

func credsFile(t *testing.T, account nkeys.KeyPair) string {
	file, user := filepath.Join(t.TempDir(), "creds"), must(nkeys.CreateUser())
	jwt := token(account, user, "user", map[string]any{"subs": -1, "data": -1, "payload": -1})
	const form = "-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n" +
		"-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n"
	check(os.WriteFile(file, fmt.Appendf(nil, form, jwt, must(user.Seed())), 0o600))
	return file
}

func TestCredentialsOfAnOperator(t *testing.T) {
	t.Parallel()
	r, from, to := newRig(t, 1), newQueue(t), newQueue(t)
	operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	limits := map[string]any{"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1}
	r.serve(r.nodes[0], fmt.Sprintf("operator: %q\nsystem_account: %q\nresolver: MEMORY\n"+
		"resolver_preload: {%[2]q: %q, %q: %q}", token(operator, operator, "operator", map[string]any{}),
		must(system.PublicKey()), token(operator, system, "account", map[string]any{}),
		must(account.PublicKey()), token(operator, account, "account", map[string]any{"limits": limits})))
	creds := credsFile(t, account)
	r.connect(nats.UserCredentials(creds))
	r.addStream(jetstream.StreamConfig{})

	put(from, "", &core.JobOptions{MaxAttempts: 1})
	r.push(from).exits(5, "refuses the credentials")
	r.push(from, "--creds", credsFile(t, must(nkeys.CreateAccount()))).exits(5, "refuses the credentials")
	r.push(from, "--creds", creds, "--until-empty").exits(0, "")
	r.bridge([]string{"NATS_CREDS=" + creds}, "pull", to.Dir(), r.url, "JOBS", "--slots=1")
	check(lease(t, to).Ack())
	r.allEnded()
}

// certificate makes one that is its own authority, and good for a server and a client.
func certificate(t *testing.T, host string) (cert, key string) {
	cert, key = filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	own := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(host)},
		IsCA: true, BasicConstraintsValid: true,
	}
	own.Subject.CommonName = "test"
	for file, block := range map[string]*pem.Block{
		cert: {Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, own, own, private.Public(), private))},
		key:  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))},
	} {
		check(os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	}
	return cert, key
}

func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	r, q := withStream(t, 1, jetstream.StreamConfig{}), newQueue(t)
	cert, key := certificate(t, r.host)
	r.push(q, "--tlsca", cert).exits(1, "secure connection not available")
	r.nodes[0].kill()
	r.serve(r.nodes[0], fmt.Sprintf(
		"tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 60 }\nauthorization { token: sesame }",
		cert, key))
	put(q, "", nil)
	r.push(q, "--timeout=1m").exits(1, "unknown authority")
	r.push(q, "--timeout=1m", "--tlsca", cert).exits(1, "TLS options")
	r.bridge([]string{"NATS_TOKEN=sesame", "NATS_CA=" + cert},
		"push", q.Dir(), r.url, "jobs", "--tlscert", cert, "--tlskey", key, "--until-empty").exits(0, "")
	equal(t, "acked", count(q, core.Receipt), 1)
}
