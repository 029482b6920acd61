package plan_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/plan"
)

func TestCampaignReadsBackWhatItWrites(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../../examples/campaigns/patch-day.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c, findings := plan.ParseCampaign(file)
	if len(findings) > 0 || !plan.IsCampaign(file) {
		t.Fatalf("the example is no campaign: %v", findings)
	}
	if first, second := c.Stages[0], c.Stages[1]; *first.Parallel != 5 || *first.Bake != time.Hour || !second.Approval || second.Window.From != "09:00" {
		t.Errorf("the stages are %+v", c.Stages)
	}
	var stored plan.Campaign
	again, _ := plan.ParseCampaign(c.YAML())
	if err := stored.UnmarshalJSON(c.JSON()); err != nil || !bytes.Equal(stored.JSON(), c.JSON()) || !bytes.Equal(again.JSON(), c.JSON()) {
		t.Errorf("it came back as %s and %s: %v", stored.JSON(), again.JSON(), err)
	}
}

func TestCampaignFaultsAreNamedAtTheirField(t *testing.T) {
	t.Parallel()
	const sound = "kind: campaign\nname: a\nimage: debian-12\nstages:\n  - name: s\n    select: {names: [web]}\n"
	for _, c := range []struct{ old, new, field, words string }{
		{"kind: campaign", "kind: campain", "kind", "Did you mean campaign"},
		{"name: a", "name: Patch Day", "name", "lower-case"},
		{"debian-12", "family/base", "image", "by its link"},
		{"debian-12", "projects/p/global/images/base-1\nfollow: true", "follow", "Only a family"},
		{"{names: [web]}", "{}", "stages[0].select", "Select"},
		{"{names: [web]}", "{names: [web], label: {a: b}}", "stages[0].select.label", "Did you mean labels"},
		{"[web]", `["web-["]`, "stages[0].select.names", "pattern"},
		{"name: s", "name: s\n    parallel: 0", "stages[0].parallel", "At least 1"},
		{"name: s", "name: s\n    bake: 60", "stages[0].bake", "unit"},
		{"name: s", "name: s\n    window: {from: 9am, to: '16:00', timeZone: UTC}", "stages[0].window.from", "time of day"},
		{"name: s", "name: s\n    window: {from: '9:00', to: '09:00', timeZone: UTC}", "stages[0].window.to", "as it opens"},
		{"name: s", "name: s\n    window: {from: 09:00, to: 16:00, timeZone: Local}", "stages[0].window.timeZone", "time zone"},
		{"name: s", "name: s\n    window: {days: [Mo], from: 09:00, to: 16:00, timeZone: UTC}", "stages[0].window.days[0]", "day of the week"},
		{"stages:\n", "stages:\n  - {name: s, select: {names: [db]}}\n", "stages[1].name", "too"},
	} {
		file := []byte(strings.Replace(sound, c.old, c.new, 1))
		_, findings := plan.ParseCampaign(file)
		if !plan.IsCampaign(file) || len(findings) != 1 || findings[0].Field != c.field || !strings.Contains(findings[0].Message, c.words) || findings[0].Line == 0 {
			t.Errorf("%q gives %+v, want %q at %s", c.new, findings, c.words, c.field)
		}
	}
}

func TestSelectorNeedsEveryPartToMatch(t *testing.T) {
	t.Parallel()
	p, _ := plan.Parse([]byte("{kind: group, name: web-1, project: shop, location: us-east1-b, instance: {labels: {env: prod}}}"))
	selectors := []plan.Selector{
		{Labels: map[string]string{"env": "prod"}, Names: []string{"db", "web-*"}},
		{Locations: []string{"us-east1"}},
		{Labels: map[string]string{"env": "prod", "team": ""}},
		{Labels: map[string]string{"env": "prod"}, Projects: []string{"other"}},
		{Locations: []string{"us-east1-c"}},
	}
	var got []bool
	for _, selector := range selectors {
		got = append(got, selector.Matches(p))
	}
	if !slices.Equal(got, []bool{true, true, false, false, false}) {
		t.Errorf("the selectors match %v", got)
	}
}

func TestWindowOpensByTheLocalClock(t *testing.T) {
	t.Parallel()
	berlin := func(from, to string, days ...string) plan.Window {
		return plan.Window{Days: days, From: from, To: to, TimeZone: "Europe/Berlin"}
	}
	// Berlin's clocks go forward on Sunday 29 March 2026 at 01:00 UTC, and back on Sunday 25 October.
	for name, c := range map[string]struct {
		window   plan.Window
		at, want string
	}{
		"open":                      {berlin("09:00", "16:00"), "2026-01-05T08:00", "2026-01-05T08:00"},
		"at its end":                {berlin("09:00", "16:00"), "2026-01-05T15:00", "2026-01-06T08:00"},
		"over the weekend":          {berlin("09:00", "16:00", "Mon"), "2026-01-09T12:00", "2026-01-12T08:00"},
		"past midnight":             {berlin("22:00", "04:00", "Fri"), "2026-01-10T01:00", "2026-01-10T01:00"},
		"the morning of its day":    {berlin("22:00", "04:00", "Fri"), "2026-01-09T01:00", "2026-01-09T21:00"},
		"a whole day":               {berlin("00:00", "24:00", "Sat"), "2026-01-09T22:59", "2026-01-09T23:00"},
		"into summer time":          {berlin("09:00", "16:00"), "2026-03-28T20:00", "2026-03-29T07:00"},
		"a start that is skipped":   {berlin("02:30", "05:00"), "2026-03-28T20:00", "2026-03-29T01:00"},
		"a window that is skipped":  {berlin("02:10", "02:50"), "2026-03-28T20:00", "2026-03-30T00:10"},
		"into winter time":          {berlin("09:00", "16:00"), "2026-10-24T20:00", "2026-10-25T08:00"},
		"an hour that comes twice":  {berlin("02:00", "02:30"), "2026-10-25T00:45", "2026-10-25T01:00"},
		"a new year, in the future": {berlin("09:00", "16:00", "Tue"), "2040-12-31T12:00", "2041-01-01T08:00"},
	} {
		const layout = "2006-01-02T15:04"
		at, _ := time.Parse(layout, c.at)
		if got := c.window.Opening(at).UTC().Format(layout); got != c.want {
			t.Errorf("%s: it opens at %s, want %s", name, got, c.want)
		}
	}
}
