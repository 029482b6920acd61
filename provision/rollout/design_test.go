package rollout

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
)

func TestDesign(t *testing.T) {
	type policy = computepb.InstanceGroupManagerUpdatePolicy
	fixed := func(n int32) *computepb.FixedOrPercent { return &computepb.FixedOrPercent{Fixed: &n} }
	eight := strings.Repeat("o", 8)
	for name, c := range map[string]struct {
		group  *fleet.Group
		stated *policy
		drain  string
		// want is the surge, the batch, the disruption, the fewest VMs if all is well, and each stage's VMs and fewest.
		want string
	}{
		"plain":               {group: groupOf(old, eight), want: "1 0 REPLACE 8 [{1 8} {2 8} {8 3}]"},
		"one VM":              {group: groupOf(old, "o"), want: "1 0 REPLACE 1 [{1 1}]"},
		"one VM is down":      {group: groupOf(old, "oOo"), want: "1 0 REPLACE 2 [{1 2} {3 1}]"},
		"a wide surge":        {group: groupOf(old, eight), stated: &policy{MaxSurge: fixed(6)}, want: "6 0 REPLACE 8 [{1 8} {2 8} {8 8}]"},
		"no surge":            {group: groupOf(old, eight), stated: &policy{MaxSurge: fixed(0), MaxUnavailable: fixed(3)}, want: "0 3 REPLACE 5 [{1 7} {2 6} {8 2}]"},
		"never all at once":   {group: groupOf(old, "oo"), stated: &policy{MaxSurge: fixed(0), MaxUnavailable: fixed(9)}, want: "0 1 REPLACE 1 [{1 1} {2 1}]"},
		"stateful":            {group: stateful(groupOf(old, "ooo")), stated: &policy{MaxUnavailable: fixed(3)}, want: "0 1 REPLACE 2 [{1 2} {2 2} {3 2}]"},
		"stateful, one down":  {group: stateful(groupOf(old, "oOo")), want: "0 1 REPLACE 2 [{1 2} {2 2} {3 2}]"},
		"drained":             {group: groupOf(old, "oo"), drain: "drain", want: "0 1 REPLACE 1 [{1 1} {2 1}]"},
		"drained and alone":   {group: groupOf(old, "o"), drain: "drain", want: "1 0 REPLACE 1 [{1 1}]"},
		"the least it allows": {group: groupOf(old, "oo"), stated: &policy{MinimalAction: new("REFRESH")}, want: "0 1 RESTART 1 [{1 1} {2 1}]"},
	} {
		request := requestFor(c.group)
		request.Stated, request.Options.DrainHook = c.stated, c.drain
		r, impact, findings := Design(request)
		if got := fmt.Sprint(r.Surge, r.Batch, " ", r.Disruption, " ", impact.FewestIfWell, impact.Stages); got != c.want || len(findings) > 0 {
			t.Errorf("%s: got %s %v, want %s", name, got, findings, c.want)
		}
	}
}

func TestEmptyGroupOnlyGetsTheTemplate(t *testing.T) {
	if r, impact, _ := Design(requestFor(groupOf(old, ""))); !r.Staged || impact.Disruption != job.Untouched {
		t.Errorf("got %+v", impact)
	}
}

func TestChangeThatNeedsMoreThanThePlanAllowsIsRefused(t *testing.T) {
	request := requestFor(groupOf(old, "oo"))
	request.Stated = &computepb.InstanceGroupManagerUpdatePolicy{MinimalAction: new("REFRESH"), MostDisruptiveAllowedAction: new("REFRESH")}
	if _, _, findings := Design(request); len(findings) != 1 || findings[0].Fix.Edits[0].Value != "RESTART" {
		t.Errorf("got %v", findings)
	}
}
