package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	shownBytes    = 256 << 10
	shownLogBytes = 64 << 10
	// Indenting costs the square of the depth.
	maxIndentedDepth = 32
)

// A part is one of the things that can be read from a job.
type part struct {
	job  core.JobID
	name string
}

// openers check a part against its digest.
var openers = map[string]func(*core.Queue, context.Context, core.JobID) (core.PayloadReader, error){
	"payload": (*core.Queue).OpenPayload,
	"result":  (*core.Queue).OpenResult,
}

// A content is as much of a part as a page shows.
type content struct {
	Text     []byte
	Size     int64
	Cut      bool
	Indented bool
}

func readContent(ctx context.Context, q *core.Queue, p part) (content, error) {
	reader, err := openers[p.name](q, ctx, p.job)
	if err != nil {
		return content{}, err
	}
	defer reader.Close()
	c := content{Size: reader.Size(), Cut: reader.Size() > shownBytes}
	if c.Text, err = io.ReadAll(io.LimitReader(reader, shownBytes)); err != nil {
		return content{}, err
	}
	var indented bytes.Buffer
	if depth := jsonDepth(c.Text); !c.Cut && depth > 0 && depth <= maxIndentedDepth {
		c.Indented = json.Indent(&indented, c.Text, "", "  ") == nil
		if c.Indented {
			c.Text = indented.Bytes()
		}
	}
	return c, nil
}

func readLog(ctx context.Context, q *core.Queue, id core.JobID) ([]byte, error) {
	log, err := q.OpenLog(ctx, id, &core.LogOptions{Tail: shownLogBytes})
	if errors.Is(err, core.ErrNotFound) {
		return []byte{}, nil
	} else if err != nil {
		return nil, err
	}
	defer log.Close()
	return io.ReadAll(io.LimitReader(log, 2*shownLogBytes)) // it may grow as fast as it is read
}

// jsonDepth returns how deep data nests, for as long as it is JSON.
func jsonDepth(data []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		token, err := decoder.Token()
		if err != nil {
			return deepest
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
}

// serveDownload gives a part's bytes as they are, in a way that no browser shows or runs.
func (d *dashboard) serveDownload(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("part")
	route, watched, err := d.routeOf(r)
	if err != nil || watched == nil || route.Job == nil || openers[name] == nil {
		http.Error(w, "The address names no payload or result of a job.", http.StatusBadRequest)
		return
	}
	var reader core.PayloadReader
	q, err := watched.current()
	if err == nil {
		reader, err = openers[name](q, r.Context(), *route.Job)
	}
	if isAbsent(err) {
		http.Error(w, explain(err), http.StatusNotFound)
		return
	} else if err != nil {
		http.Error(w, explain(err), http.StatusConflict)
		return
	}
	defer reader.Close()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // it takes as long as it is large
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, route.Job, name))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	http.ServeContent(w, r, "", time.Time{}, reader)
}

// A contentCard is what the template of a payload or a result is given.
type contentCard struct {
	reading[content]
	Name, Title, Download string
}

// isAbsent is true of a job that is gone, and of one that has no such part.
func isAbsent(err error) bool {
	_, noResult := errors.AsType[*core.NoResultError](err)
	return noResult || errors.Is(err, core.ErrNotFound)
}

func (c contentCard) Absent() bool  { return isAbsent(c.Err) }
func (c contentCard) Damaged() bool { return errors.Is(c.Err, core.ErrCorrupt) }

func (w *watchedQueue) card(ctx context.Context, r route, name, title string) contentCard {
	return contentCard{w.contents.get(ctx, part{*r.Job, name}), name, title, "download/" + name + r.link()}
}
