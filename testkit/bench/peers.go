package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"log"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	_ "github.com/mattn/go-sqlite3"
	"maragu.dev/goqite"
)

// peers all sync their log before they answer, and complete a job in three steps as we do.
func peers(callers, size int) []contender {
	all := []contender{{"SQLite", func() float64 { return sqliteRate(callers, size) }}}
	if size == 1 {
		all = []contender{{"goqite", func() float64 { return goqiteRate(callers) }}}
	}
	all = append(all, contender{"River", func() float64 { return riverRate(callers, size) }})
	for _, s := range []server{
		{"beanstalkd", func(dir, port string) []string {
			return []string{"beanstalkd", "-l", "127.0.0.1", "-p", port, "-b", dir, "-f", "0"}
		}, beanstalkCycle},
		{"Redis", func(dir, port string) []string {
			return []string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", dir,
				"--appendonly", "yes", "--appendfsync", "always", "--save", ""}
		}, redisCycle},
	} {
		if _, err := exec.LookPath(s.command("", "")[0]); err != nil {
			log.Printf("%s is left out: %v", s.name, err)
		} else {
			all = append(all, contender{s.name, func() float64 { return s.rate(callers, size) }})
		}
	}
	return all
}

// openSQLite has one connection, as goqite and River advise: SQLite has one writer anyway. Without the driver's
// cache, River would spend two thirds of its time on preparing statements.
func openSQLite(schema string) *sql.DB {
	db := must(sql.Open("sqlite3", scratch()+"/db?_journal=WAL&_synchronous=FULL&_timeout=5000&_stmt_cache_size=64"))
	db.SetMaxOpenConns(1)
	must(db.Exec(schema))
	return db
}

func goqiteRate(callers int) float64 {
	const now = `(strftime('%Y-%m-%dT%H:%M:%fZ'))`
	db := openSQLite(`create table goqite (id text primary key default (hex(randomblob(16))),
		created text not null default ` + now +
		`, queue text not null, body blob not null, timeout text not null default ` + now +
		`, received integer not null default 0, priority integer not null default 0);
		create index due on goqite (queue, priority desc, created)`)
	defer db.Close()
	q := goqite.New(goqite.NewOpts{DB: db, Name: "jobs", Timeout: time.Minute})
	return rate(callers, *sample, func() func() int {
		return func() int {
			check(q.Send(ctx, goqite.Message{Body: payload}))
			message := must(q.Receive(ctx))
			if message == nil {
				return 0
			}
			check(q.Delete(ctx, message.ID))
			return 1
		}
	})
}

func sqliteRate(callers, size int) float64 {
	db := openSQLite(`create table jobs (id integer primary key, body blob, leased integer default 0);
		create index ready on jobs (leased, id)`)
	defer db.Close()
	inOneTransaction := func(statement string, each func(*sql.Stmt, int)) {
		tx := must(db.Begin())
		prepared := must(tx.Prepare(statement))
		for i := range size {
			each(prepared, i)
		}
		check(tx.Commit())
	}
	return rate(callers, *sample, func() func() int {
		ids, body := make([]int64, size), []byte(nil)
		return func() int {
			inOneTransaction(`insert into jobs (body) values (?)`, func(s *sql.Stmt, _ int) { must(s.Exec(payload)) })
			inOneTransaction(`update jobs set leased = 1 where id = (select min(id) from jobs where leased = 0)
		returning id, body`,
				func(s *sql.Stmt, i int) { check(s.QueryRow().Scan(&ids[i], &body)) })
			inOneTransaction(`delete from jobs where id = ?`, func(s *sql.Stmt, i int) { must(s.Exec(ids[i])) })
			return size
		}
	})
}

type server struct {
	name    string
	command func(dir, port string) []string
	cycle   func(c client, size int)
}

type client struct {
	net.Conn
	lines *bufio.Reader
}

// ask sends requests in one write, and returns the first of each answer's lines.
func (c client) ask(requests string, count, linesEach int, wantPrefix string) (first []string) {
	must(c.Write([]byte(requests)))
	for i := range count * linesEach {
		line := must(c.lines.ReadString('\n'))
		if i%linesEach != 0 {
			continue
		} else if !strings.HasPrefix(line, wantPrefix) {
			panic("the server answered " + line)
		}
		first = append(first, line)
	}
	return first
}

var textPayload = strings.Repeat("x", len(payload))

func beanstalkCycle(c client, size int) {
	c.ask(strings.Repeat(fmt.Sprintf("put 0 0 60 %d\r\n%s\r\n", len(textPayload), textPayload), size), size, 1, "INSERTED")
	var deletes strings.Builder
	for _, line := range c.ask(strings.Repeat("reserve\r\n", size), size, 2, "RESERVED") {
		deletes.WriteString("delete " + strings.Fields(line)[1] + "\r\n")
	}
	c.ask(deletes.String(), size, 1, "DELETED")
}

func redisCycle(c client, size int) {
	c.ask(strings.Repeat("LPUSH ready "+textPayload+"\r\n", size), size, 1, ":")
	c.ask(strings.Repeat("LMOVE ready leased RIGHT LEFT\r\n", size), size, 2, "$64")
	c.ask(strings.Repeat("LREM leased 1 "+textPayload+"\r\n", size), size, 1, ":1")
}

func (s server) rate(callers, size int) float64 {
	probe := must(net.Listen("tcp", "127.0.0.1:0"))
	address := probe.Addr().(*net.TCPAddr)
	check(probe.Close())
	command := s.command(scratch(), strconv.Itoa(address.Port))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	clients := make(chan client, callers)
	for begun := time.Now(); len(clients) < callers; {
		conn, err := net.DialTCP("tcp", nil, address)
		if err != nil && time.Since(begun) < 10*time.Second {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		check(err)
		defer conn.Close()
		clients <- client{conn, bufio.NewReader(conn)}
	}
	return rate(callers, *sample, func() func() int {
		c := <-clients
		return func() int { s.cycle(c, size); return size }
	})
}
