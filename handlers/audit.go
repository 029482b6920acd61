package handlers

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
)

// AuditFilterOf reads the filter that the audit log's page and its export share.
func AuditFilterOf(query url.Values) (db.AuditFilter, error) {
	text := func(name string) string { return strings.ToLower(strings.TrimSpace(query.Get(name))) }
	filter := db.AuditFilter{Actor: text("actor"), Project: text("project"), Name: text("name"), Deed: access.Deed(text("action")), Before: text("before")}
	if filter.Deed != "" && !slices.Contains(access.Deeds, filter.Deed) {
		return filter, BadRequest("The audit log has no action " + plan.Quote(string(filter.Deed)) + ".")
	}
	since, sinceErr := moment(query, "since", 0)
	until, untilErr := moment(query, "until", 24*time.Hour)
	filter.Since, filter.Until = since, until
	return filter, cmp.Or(sinceErr, untilErr)
}

// moment reads an exact time, or a day in UTC, for which it returns the given time into that day.
func moment(query url.Values, name string, intoDay time.Duration) (time.Time, error) {
	text := strings.TrimSpace(query.Get(name))
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	exact, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return exact, BadRequest(fmt.Sprintf("%q must be a day, such as 2026-12-31, or a time, such as 2026-12-31T09:00:00Z.", name))
	}
	return exact, nil
}
