package plan_test

import (
	"testing"
	"time"

	"drover/internal/plan"
)

func TestNamesInAQueryStayText(t *testing.T) {
	names := plan.QueryNames{Group: plan.Link{Project: "example.com:shop", Location: "us-east1", Name: `a"} or b{c='\`}, NewVMs: []string{"web-a", "web-b"}}
	for query, want := range map[plan.Query]string{
		`up{vm=~"{{new_vms}}"}`:                   `up{vm=~"web-a|web-b"}`,
		`up{instance=~ "{{ new_vms }}:9100"}`:     `up{instance=~ "(?:web-a|web-b):9100"}`,
		`up{vm=~"{{old_vms}}"}`:                   `up{vm=~"[^\\s\\S]"}`,
		`up{p="{{project}}", q!~"{{project}}"}`:   `up{p="example.com:shop", q!~"example\\.com:shop"}`,
		"up{p=~`{{project}}`}":                    "up{p=~`example\\.com:shop`}",
		`up{g="{{group}}"}`:                       `up{g="a\"} or b{c='\\"}`,
		`up{g='{{group}}'}`:                       `up{g='a"} or b{c=\'\\'}`,
		"up # it's {{group}}\n{l='{{location}}'}": "up # it's {{group}}\n{l='us-east1'}",
	} {
		if got := query.Fill(names); got != want {
			t.Errorf("%s became %s, want %s", query, got, want)
		}
	}
}

// A quote that opened a string after each backslash would have the rest of the line read again every time.
func TestAnEscapedQuoteOpensNoString(t *testing.T) {
	if got := plan.Query(`up{a=\"b\", c="d"}`).Code(); got != `up{a=\"b\", c= }` {
		t.Errorf("got %s", got)
	}
}

func TestASoakCoversAGatesDelayAndRange(t *testing.T) {
	const ofNew = `rate(errors{vm=~"{{new_vms}}", path="[9h]"}[2m])`
	for _, tt := range []struct {
		gate        plan.MetricGate
		namesAreNew bool
		want        time.Duration
	}{
		{plan.MetricGate{Query: "up"}, true, 5 * time.Minute},
		{plan.MetricGate{Query: ofNew}, true, 6 * time.Minute},
		{plan.MetricGate{Query: ofNew, Delay: new(time.Duration(0))}, true, 2 * time.Minute},
		{plan.MetricGate{Query: ofNew, Source: "prom"}, true, 0},
		{plan.MetricGate{Query: ofNew, Source: "prom", Delay: new(time.Minute)}, false, 3 * time.Minute},
		{plan.MetricGate{Query: "max_over_time(rate(errors[1m30s])[5m:1m])", Source: "prom"}, true, 390 * time.Second},
		{plan.MetricGate{Query: "rate(errors[90]) / rate(errors[7d])", Source: "prom"}, true, 15 * time.Minute},
	} {
		if got := tt.gate.LeastSoak(tt.namesAreNew); got != tt.want {
			t.Errorf("%+v needs %s, want %s", tt, got, tt.want)
		}
	}
}

func TestTheWorstSeriesDecides(t *testing.T) {
	between := plan.MetricGate{Min: new(1.0), Max: new(10.0)}
	for want, values := range map[float64][]float64{11: {5, 11, 2}, 0: {5, 0, 10}, 10: {4, 10}} {
		if got := *between.Worst(values); got != want || between.Admits(got) != (want == 10) {
			t.Errorf("of %v, %v decides, want %v", values, got, want)
		}
	}
}
