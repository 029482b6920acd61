package e2e

import (
	"testing"

	"drover/internal/sandbox"
)

func TestCostsAddUpByProjectAndLabel(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{})
	p.Visit("/costs")
	p.See("No groups yet")
	p.InspectVariant("costs-empty")
	for _, spec := range []sandbox.GroupSpec{
		{Name: "storefront-europe-checkout", Size: 6, MachineType: "n2-standard-4", Labels: map[string]string{"env": "prod", "team": "shop"}},
		{Name: "ledger", Size: 3, MachineType: "e2-standard-2", Stateful: true, Location: "europe-west4", Labels: map[string]string{"env": "prod"}},
		{Name: "runners", Size: 4, MachineType: "e2-standard-2", Spot: true, Labels: map[string]string{"env": "ci", "team": "tools"}},
		{Name: "solver", MachineType: "h4d-standard-192"},
	} {
		succeed(t, server.Cloud.AddGroup(spec))
	}
	p.Visit("/")
	p.See("4 groups at list prices", "plus 1 group of unknown price")
	p.Inspect("fleet-costs")
	p.Click("Costs")
	p.See("By project", "By label env", "No value", "from Cloud Billing's catalogue")
	p.Inspect("costs")
	p.Click("prod")
	if p.See("2 groups with 9 VMs"); p.Shows("runners") {
		t.Error("a group with another label is left in")
	}
	p.Click("ledger")
	p.See("A month, for 3 VMs", "Disk state, 50 GB pd-ssd")
	p.InspectVariant("group-cost")

	succeed(t, server.Cloud.Inject(sandbox.ServiceDisabled("cloudbilling")))
	server.Restart()
	p.Visit("/costs?label=team")
	p.See("By label team", "gcloud services enable cloudbilling.googleapis.com", "the built-in ones of")
	p.InspectVariant("costs-catalogue-off")
}
