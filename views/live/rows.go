package live

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

// pageSize is how many rows a table shows at once.
const pageSize = 50

// Projects are those that a list was read from.
type Projects struct {
	Statuses []fleet.ProjectStatus
	// Stale explains, by project, why it cannot be listed.
	Stale map[string]views.Problem
}

// several reports whether a row has to name its project.
func (p Projects) several() bool { return len(p.Statuses) > 1 }

// allListed reports whether every project has been listed in full, so that no rows means that there are none.
func (p Projects) allListed() bool {
	return len(p.Stale) == 0 && !slices.ContainsFunc(p.Statuses, func(s fleet.ProjectStatus) bool { return len(s.Unreachable) > 0 })
}

// oldestRead returns when the oldest of the projects' lists was read. Those that never were do not count.
func (p Projects) oldestRead() (oldest time.Time) {
	for _, project := range p.Statuses {
		if oldest.IsZero() || !project.ReadAt.IsZero() && project.ReadAt.Before(oldest) {
			oldest = project.ReadAt
		}
	}
	return oldest
}

// rowClass takes the colours of good health from a row whose project's list is stale.
func (p Projects) rowClass(link plan.Link) templ.KeyValue[string, bool] {
	_, old := p.Stale[link.Project]
	return templ.KV("out-of-date", old)
}

// listing is what every list page has beside its rows.
type listing struct {
	Projects
	// url is the list's address, and noun says what a row is.
	url, noun string
	filter    Filter
	paging
}

func (l listing) pageURL(page int) string {
	l.filter.Page = page
	return l.url + l.filter.query()
}

// paging is a place in a list.
type paging struct{ page, pages, first, last, total int }

// pageOf cuts out one page. A page past the end is the last, since a live list can shrink under its reader.
func pageOf[T any](rows []T, page int) ([]T, paging) {
	p := paging{pages: max(1, (len(rows)+pageSize-1)/pageSize), total: len(rows)}
	p.page = min(max(page, 1), p.pages)
	p.first, p.last = (p.page-1)*pageSize+1, min(p.page*pageSize, len(rows))
	return rows[p.first-1 : p.last], p
}

// queryOf writes the pairs that have a value, and any page past the first.
func queryOf(page int, pairs ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	if page > 1 {
		values.Set("page", strconv.Itoa(page))
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

// matches reports whether each word of a search occurs in one of a row's texts, which are in lower case.
func matches(search string, texts ...string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, word) }) {
			return false
		}
	}
	return true
}
