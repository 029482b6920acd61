package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
	"drover/provision/steps"
)

// RuleNewPool is the finding for a change that GKE cannot make to a pool. Its fix is the plan under a new name.
const RuleNewPool = "apply.new-pool"

// refuseFixed refuses what only a new pool can have. Drover never deletes a pool to make it again: its pods would have
// nowhere to go.
func (e *poolEdit) refuseFixed() bool {
	var fixed []string
	field := ""
	note := func(section, name string, so bool) {
		if !so {
			fixed, field = append(fixed, name), cmp.Or(field, section+name)
		}
	}
	for _, name := range steps.Minus(steps.ChangedFields(e.Held, e.Want), poolOwnCall) {
		note("nodePool.", name, updatable(name) || steps.AlreadySo(name, e.live, e.Held, e.Want))
	}
	for _, name := range steps.ChangedFields(e.Held.Config, e.Want.Config) {
		note("nodePool.config.", name, updatable(name) || steps.AlreadySo(name, e.live.GetConfig(), e.Held.Config, e.Want.Config))
	}
	for _, name := range networkFixed {
		held, want, live := steps.Only(e.Held.GetNetworkConfig(), name), steps.Only(e.Want.GetNetworkConfig(), name), steps.Only(e.live.GetNetworkConfig(), name)
		leftToGKE := !plan.States(want, name) && slices.Contains(networkChosen, name)
		note("nodePool.networkConfig.", name, leftToGKE || proto.Equal(held, want) || proto.Equal(live, want))
	}
	if len(fixed) == 0 {
		return false
	}
	copyName := nextName(e.Plan.Name, maxPoolName)
	e.Findings = append(e.Findings, plan.Finding{Rule: RuleNewPool, Severity: plan.Error, Field: field,
		Message: fmt.Sprintf("GKE cannot change a pool's %s, so this needs a new pool. Drover does not delete the old one first: "+
			"apply a copy of the plan under a new name, such as %s, and destroy %s once its pods have moved.", plan.Each(fixed), copyName, e.Plan.Name),
		Fix: e.copyAs(copyName)})
	return true
}

// copyAs turns the plan into that of a second pool. That gets an account of its own, since the first goes with its pool.
func (e *poolEdit) copyAs(name string) *plan.Fix {
	fix := &plan.Fix{Label: "Make a copy named " + name, Edits: []plan.Edit{{Path: "name", Value: name}}}
	if e.Owns(e.Account()) {
		fix.Edits = append(fix.Edits, plan.Edit{Path: "serviceAccount.accountId", Value: nextName(e.Plan.ServiceAccount.AccountID, 30)})
	}
	return fix
}

// maxPoolName is GKE's limit.
const maxPoolName = 40

// nextName returns the name that follows another: batch, batch-2, batch-3.
func nextName(name string, most int) string {
	stem, n := name, 1
	if at := strings.LastIndex(name, "-"); at > 0 {
		if number, err := strconv.Atoi(name[at+1:]); err == nil {
			stem, n = name[:at], number
		}
	}
	suffix := "-" + strconv.Itoa(n+1)
	return strings.TrimRight(stem[:min(len(stem), most-len(suffix))], "-") + suffix
}
