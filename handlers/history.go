package handlers

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/history"
	"drover/internal/plan"
)

// HistoryLimit is how many entries a history has unless it is asked for another number, and mostEntries the most.
const HistoryLimit, mostEntries = 1000, 20_000

// HistoryQueryOf reads the query that the history's pages and its API share. A route that names a group asks about that.
func HistoryQueryOf(r *http.Request) (history.Query, error) {
	values := r.URL.Query()
	query := history.Query{Kind: db.EventKind(values.Get("kind")), Limit: HistoryLimit}
	query.Name = strings.ToLower(strings.TrimSpace(values.Get("name")))
	if project := values.Get("project"); project != "" {
		query.Projects = []string{project}
	}
	if group := LinkOf(r); group.Name != "" {
		query.Groups = db.OneGroup(group)
	}
	if query.Kind != "" && !slices.Contains(db.EventKinds, query.Kind) {
		return query, BadRequest("The history has no kind " + plan.Quote(string(query.Kind)) + ". It has trouble, serving, size, repair, preemption and change.")
	}
	limit, err := Number("limit", values.Get("limit"))
	if err != nil {
		return query, err
	}
	if limit > 0 {
		query.Limit = min(limit, mostEntries)
	}
	query.Period, err = history.ParsePeriod(values.Get("since"), values.Get("until"), time.Now())
	if err != nil {
		return query, BadRequest(plan.Capitalize(err.Error()) + ".")
	}
	return query, nil
}
