package views

import (
	"net/url"
	"strings"

	"drover/internal/plan"
)

// RemedyURL returns the address of a remedy's preview.
func RemedyURL(group plan.Link, remedy plan.Remedy) string {
	values := url.Values{"zone": remedy.Zones, "fallback": remedy.Fallback}
	if remedy.Spread {
		values.Set("spread", "true")
	}
	if remedy.OnDemand {
		values.Set("onDemand", "true")
	}
	return LiveURL(group) + "/remedy?" + values.Encode()
}

// RemedyOf reads what RemedyURL wrote.
func RemedyOf(query url.Values) plan.Remedy {
	return plan.Remedy{Zones: query["zone"], Spread: query.Get("spread") == "true", Fallback: query["fallback"], OnDemand: query.Get("onDemand") == "true"}
}

// RemedyCommand returns the command that carries a remedy out.
func RemedyCommand(group plan.Link, remedy plan.Remedy) string {
	words := []string{"drover remedy"}
	add := func(when bool, flag string) {
		if when {
			words = append(words, flag)
		}
	}
	add(len(remedy.Zones) > 0, "--zones "+strings.Join(remedy.Zones, ","))
	add(remedy.Spread, "--spread")
	add(len(remedy.Fallback) > 0, "--fallback "+strings.Join(remedy.Fallback, ","))
	add(remedy.OnDemand, "--on-demand")
	add(remedy.TakesSecondGroup(group.Location), "--allow-replace")
	return strings.Join(append(words, group.Project+"/"+group.Location+"/"+group.Name), " ")
}
