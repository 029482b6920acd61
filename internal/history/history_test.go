package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"drover/db"
	"drover/internal/plan"
)

var noon = time.Date(2026, time.December, 31, 12, 0, 0, 0, time.UTC)

func TestParsePeriod(t *testing.T) {
	for _, c := range []struct{ since, until, want string }{
		{"", "", "30 12:00 31 12:00"},
		{"90m", "", "31 10:30 31 12:00"},
		{"7d", "1d", "24 12:00 30 12:00"},
		{"2026-12-29", "2026-12-29", "29 00:00 29 23:59"},
		{"2026-12-30 22:00", "2026-12-31", "30 22:00 31 12:00"},
		{"2026-12-30T22:00:00+02:00", "2026-12-31T06:00", "30 20:00 31 06:00"},
		{"", "2026-12-20T08:00", "19 08:00 20 08:00"},
		{"1h", "2h", ""}, {"2027-01-01", "", ""}, {"-1h", "", ""}, {"0d", "", ""}, {"last night", "", ""}, {"", "soon", ""},
	} {
		period, err := ParsePeriod(c.since, c.until, noon)
		got := ""
		if err == nil {
			got = period.From.UTC().Format("2 15:04 ") + period.To.UTC().Format("2 15:04")
		}
		if got != c.want {
			t.Errorf("since %q until %q is %q (%v), want %q", c.since, c.until, got, err, c.want)
		}
	}
}

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

func sample(name string, from, seen, target, serving int) db.Sample {
	return db.Sample{Group: plan.Link{Name: name}, Time: minute(from), SeenAt: minute(seen), Size: db.Size{Target: target, Serving: serving}}
}

func TestSizesAddUpAndBreakWhereNobodyWatched(t *testing.T) {
	sum := sizeSum{period: db.Period{From: minute(0), To: minute(120)}}
	for _, s := range []db.Sample{
		sample("api", -30, 5, 2, 2), sample("api", 10, 30, 2, 0), sample("api", 100, 110, 2, db.Unknown),
		sample("web", 20, 30, 3, 3),
	} {
		sum.add(s)
	}
	var got []string
	for _, s := range sum.spans() {
		got = append(got, fmt.Sprint(s.From.Sub(noon).Minutes(), "-", s.To.Sub(noon).Minutes(), " ", s.Counts))
	}
	if want := []string{"0-10 {2 2 0}", "10-20 {2 0 0}", "20-30 {5 3 0}", "100-120 {2 0 2}"}; !slices.Equal(got, want) {
		t.Errorf("spans %q, want %q", got, want)
	}
}

func TestThinningKeepsAShortOutage(t *testing.T) {
	sum := sizeSum{period: db.Period{From: minute(0), To: minute(10_000)}}
	for i := range 10_000 {
		s := sample("web", i, i, 5+i%2, 5+i%2)
		if i == 7777 {
			s.Serving = 0
		}
		sum.add(s)
	}
	report := Report{Sizes: sum.spans()}
	worst, found := report.Worst()
	if len(report.Sizes) > mostSpans || !found || worst.Serving != 0 || !worst.Holds(minute(7777)) {
		t.Errorf("%d spans, the worst %+v", len(report.Sizes), worst)
	}
}
