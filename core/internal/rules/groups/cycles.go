package groups

import (
	"context"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
)

// searchLock is held by a put that joins two chains of groups. Two such puts could close a cycle
// between them, and share no group.
var searchLock = Kind.Of("")

// waitGraph has an edge from each group to those that its members wait for.
type waitGraph struct {
	ctx     context.Context
	rule    *Rule
	held    *rule.Locks
	edges   map[rule.Subject][]rule.Subject
	awaited map[rule.Subject]bool // by the jobs that have been added
}

func newWaitGraph(ctx context.Context, r *Rule, held *rule.Locks) *waitGraph {
	return &waitGraph{ctx, r, held, map[rule.Subject][]rule.Subject{}, map[rule.Subject]bool{}}
}

// add refuses a follower that would wait for itself.
func (g *waitGraph) add(o Options) error {
	after := Kind.Of(o.After)
	if o.Group != "" {
		group := Kind.Of(o.Group)
		own, err := g.from(group)
		if err != nil || slices.Contains(own, after) {
			return err
		}
		if cycle, err := g.leadsTo(after, group); err != nil {
			return err
		} else if cycle {
			const itself = "a job in group %q cannot wait for group %q: it would wait for itself"
			return errs.New(errs.ErrInvalid, itself, o.Group, o.After)
		}
		g.edges[group] = append(own, after)
	}
	g.awaited[after] = true
	return nil
}

// leadsTo searches only if something waits for goal, and start waits for something. So a chain costs
// the same for each link, from whichever end it is built.
func (g *waitGraph) leadsTo(start, goal rule.Subject) (bool, error) {
	if start == goal {
		return true, nil
	}
	if marked, err := g.rule.parking.Marked(goal); err != nil || !marked && !g.awaited[goal] {
		return false, err
	}
	if next, err := g.from(start); err != nil || len(next) == 0 {
		return false, err
	}
	if err := g.held.Try(searchLock); err != nil {
		return false, err
	}
	reached := map[rule.Subject]bool{start: true}
	for queue := []rule.Subject{start}; len(queue) > 0 && !reached[goal]; queue = queue[1:] {
		next, err := g.from(queue[0])
		if err != nil {
			return false, err
		}
		for _, group := range next {
			if !reached[group] {
				reached[group], queue = true, append(queue, group)
			}
		}
	}
	return reached[goal], nil
}

func (g *waitGraph) from(group rule.Subject) (edges []rule.Subject, err error) {
	if edges, known := g.edges[group]; known {
		return edges, nil
	}
	members, err := g.rule.members(group)
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		if m.after == "" || slices.Contains(edges, m.after) {
			continue
		}
		if _, parked, err := g.rule.parking.Find(g.ctx, m.after, m.id); err != nil {
			return nil, err
		} else if parked {
			edges = append(edges, m.after)
		}
	}
	g.edges[group] = edges
	return edges, nil
}
