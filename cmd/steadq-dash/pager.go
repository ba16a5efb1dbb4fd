package main

import (
	"context"
	"math"
	"slices"
)

const (
	pageSize = 50
	// maxPage bounds the jobs that are read to reach a page of a whole list, from either end.
	maxPage = 200
)

// A search reads every job whatever its page, so its pages need no bound, and no way in from the end.

func (m match) lowestPage() int {
	if m.Narrows() {
		return 1
	}
	return -maxPage
}

func (m match) highestPage() int {
	if m.Narrows() {
		return math.MaxInt32 / pageSize
	}
	return maxPage
}

// A jobPage is one page of a list.
type jobPage struct {
	Rows               []row
	First, Last, Total int64 // the numbers of the rows, and of all in the list
	// The numbers of other pages, or 0 if there is no link to one.
	FirstPage, Previous, Next, LastPage int
	Capped                              bool // there would be a page beyond this one, but for maxPage
	effort
}

func (w *watchedQueue) scanFor(ctx context.Context, r route) reading[listing] {
	return w.listings.get(ctx, query{r.Tab.State, r.Match, r.offset() / scanSize * scanSize, r.Page < 0})
}

// offset is the number of rows between a page and the end that it is counted from.
func (r route) offset() int { return (max(r.Page, -r.Page) - 1) * pageSize }

// pageOf needs the count of the route's state. That was taken at another time, so the rows overrule it.
func pageOf(r route, scan listing, counted int64) jobPage {
	rest := scan.rows[min(r.offset()%scanSize, len(scan.rows)):]
	p := jobPage{Rows: rest[:min(pageSize, len(rest))], Total: scan.matched, effort: scan.effort}
	if !r.Match.Narrows() && len(scan.rows) > scanSize {
		p.Total = max(p.Total, counted)
	}
	beyond := len(rest) > pageSize
	p.Capped = beyond && (r.Page == r.Match.highestPage() || r.Page == -maxPage)
	hasPrevious, hasNext := r.Page > 1, beyond && !p.Capped
	p.First = int64(r.offset() + 1)
	if r.Page < 0 {
		p.Rows = slices.Clone(p.Rows)
		slices.Reverse(p.Rows)
		p.First = p.Total - int64(r.offset()+len(p.Rows)) + 1
		hasPrevious, hasNext = hasNext, r.Page < -1
	}
	p.Last = p.First + int64(len(p.Rows)) - 1
	if p.First > 1 {
		p.FirstPage = 1
	}
	if hasPrevious {
		p.Previous = r.Page - 1
	}
	if hasNext {
		p.Next = r.Page + 1
	}
	switch pages := int((p.Total + pageSize - 1) / pageSize); {
	case p.Last >= p.Total:
	case pages > r.Match.highestPage():
		p.LastPage = -1
	default:
		p.LastPage = pages
	}
	return p
}

// A pageLink is a button under a list. Its Page is 0 if it leads nowhere.
type pageLink struct {
	Label string
	Page  int
}

func (p jobPage) Links() []pageLink {
	if p.First == 1 && p.Last == p.Total {
		return nil
	}
	return []pageLink{{"First", p.FirstPage}, {"Previous", p.Previous}, {"Next", p.Next}, {"Last", p.LastPage}}
}
