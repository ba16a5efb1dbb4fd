package coord

import (
	"slices"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
)

// waitGraph has an edge from each group to those that its members wait for.
type waitGraph struct {
	x     *session
	edges map[hash][]hash
}

// add refuses a job that would wait for itself.
func (g waitGraph) add(t Ties) error {
	if t.Group == "" || t.After == "" {
		return nil
	}
	group, after := hashOf(groupKind, t.Group), hashOf(groupKind, t.After)
	own, err := g.from(group)
	if err != nil || slices.Contains(own, after) {
		return err
	}
	reached := map[hash]bool{after: true}
	for seen := []hash{after}; len(seen) > 0; seen = seen[1:] {
		if seen[0] == group {
			return errs.New(errs.ErrInvalid, "a job in group %q cannot wait for group %q: it would wait for itself", t.Group, t.After)
		}
		next, err := g.from(seen[0])
		if err != nil {
			return err
		}
		for _, h := range next {
			if !reached[h] {
				reached[h], seen = true, append(seen, h)
			}
		}
	}
	g.edges[group] = append(own, after)
	return nil
}

func (g waitGraph) from(group hash) ([]hash, error) {
	if edges, known := g.edges[group]; known {
		return edges, nil
	}
	members, err := g.x.members(group)
	var edges []hash
	for _, m := range members {
		if m.after == "" || err != nil || slices.Contains(edges, m.after) {
			continue
		}
		var entry catalog.Entry
		if entry, _, err = g.x.locate(m); entry.Name.NotBefore == m.after.parkTime() {
			edges = append(edges, m.after)
		}
	}
	if err == nil {
		g.edges[group] = edges
	}
	return edges, err
}
