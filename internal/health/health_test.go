package health

import (
	"errors"
	"slices"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"
)

func says(name, state string) Source {
	return Balancer(name, []*computepb.HealthStatus{{Instance: new("zones/z/instances/vm"), HealthState: &state}}, nil)
}

func TestJudge(t *testing.T) {
	passes, fails, silent := says("a", "HEALTHY"), says("b", "UNHEALTHY"), says("c", "UNKNOWN")
	unreadable := Balancer("d", nil, errors.New("denied"))
	for name, c := range map[string]struct {
		action, status string
		sources        []Source
		want           Report
	}{
		"no source":           {"NONE", "RUNNING", nil, Report{State: Running, Serving: true}},
		"passed":              {"NONE", "RUNNING", []Source{passes}, Report{State: Healthy, Serving: true}},
		"one fails it":        {"NONE", "RUNNING", []Source{passes, fails}, Report{State: Unhealthy, Why: "b reports it unhealthy"}},
		"silent alone":        {"NONE", "RUNNING", []Source{silent}, Report{State: Unknown, Why: "c has not started"}},
		"silent beside one":   {"NONE", "RUNNING", []Source{silent, passes}, Report{State: Unknown, Why: "c has not started", Serving: true}},
		"unreadable":          {"NONE", "RUNNING", []Source{unreadable}, Report{State: Unknown, Why: "d cannot be read: denied"}},
		"stopped, yet passed": {"NONE", "TERMINATED", []Source{passes}, Report{State: NotUp, Why: "it is terminated"}},
		"being deleted":       {"DELETING", "RUNNING", []Source{passes}, Report{State: NotUp, Why: "it is deleting"}},
		"being verified":      {"VERIFYING", "RUNNING", []Source{fails}, Report{State: NotUp, Why: "b reports it unhealthy"}},
	} {
		vm := &computepb.ManagedInstance{CurrentAction: &c.action, InstanceStatus: &c.status}
		if got := Judge(vm, "vm", c.sources); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWorstVerdictOfABalancersPortsCounts(t *testing.T) {
	var statuses []*computepb.HealthStatus
	for _, state := range []string{"HEALTHY", "UNHEALTHY", "HEALTHY"} {
		statuses = append(statuses, &computepb.HealthStatus{Instance: new("zones/z/instances/vm"), HealthState: &state})
	}
	if got := Balancer("front", statuses, nil).Verdicts["vm"]; got.State != Unhealthy {
		t.Errorf("got %+v", got)
	}
}

func TestSilentSourcesAreLeftOutOnlyBesideOthers(t *testing.T) {
	silent := says("silent", "UNKNOWN")
	if got := Names(Speaking([]Source{silent, says("loud", "HEALTHY")})); !slices.Equal(got, []string{"loud"}) {
		t.Errorf("got %v", got)
	}
	if got := Names(Speaking([]Source{silent})); !slices.Equal(got, []string{"silent"}) {
		t.Errorf("got %v", got)
	}
}
