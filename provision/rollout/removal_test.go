package rollout

import (
	"testing"

	"drover/internal/fleet"
	"drover/internal/job"
)

func TestRemoval(t *testing.T) {
	for name, c := range map[string]struct {
		group *fleet.Group
		verb  job.Verb
		// named is how many of the first VMs are named. With none, the group shrinks to one.
		named int
		drain string
		floor int
		want  string
	}{
		"a shrink takes what is down first":     {group: groupOf(old, "ooO"), verb: job.DeleteInstances, floor: 1, want: "deleteInstances c a"},
		"and then an older version":             {group: groupOf(next, "no"), verb: job.DeleteInstances, floor: 1, want: "deleteInstances b"},
		"a stateful shrink goes one by one":     {group: stateful(groupOf(old, "ooo")), verb: job.DeleteInstances, floor: 1, want: "deleteInstances a"},
		"a drain comes first":                   {group: groupOf(old, "ooo"), verb: job.DeleteInstances, drain: "drain", floor: 1, want: "drain a"},
		"VMs that serve are recreated in turn":  {group: groupOf(old, "ooo"), verb: job.RecreateInstances, named: 3, floor: 2, want: "recreateInstances a"},
		"those that are down go together":       {group: groupOf(old, "OOo"), verb: job.RecreateInstances, named: 2, floor: 1, want: "recreateInstances a b"},
		"a quorum is not risked":                {group: stateful(groupOf(old, "ooO")), verb: job.RecreateInstances, named: 1, floor: 1, want: "action.quorum"},
		"but the member that is down is mended": {group: stateful(groupOf(old, "Ooo")), verb: job.RecreateInstances, named: 1, floor: 2, want: "recreateInstances a"},
	} {
		request := RemovalRequest{Group: c.group, Verb: c.verb, Size: 1, Options: options()}
		request.Options.DrainHook = c.drain
		if c.named > 0 {
			request.VMs, request.Size = c.group.VMs[:c.named], 0
		}
		r, _, impact, findings := DesignRemoval(request)
		got := said(Remove(r, Observation{Began: noon, Now: noon, Live: c.group}))
		if len(findings) > 0 {
			got = findings[0].Rule
		}
		if got != c.want || impact.FewestIfWell != c.floor {
			t.Errorf("%s: got %q with a floor of %d, want %q with %d", name, got, impact.FewestIfWell, c.want, c.floor)
		}
	}
}
