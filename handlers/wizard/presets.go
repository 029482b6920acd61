package wizard

import (
	"embed"
	"fmt"

	"drover/handlers"
	"drover/internal/plan"
	view "drover/views/wizard"
)

// presetFiles holds a plan, less its project, for each of presets and blanks.
//
//go:embed presets
var presetFiles embed.FS

var presets = []view.Preset{
	{Name: "web", Icon: "globe", Title: "Web tier", Traits: []string{"Regional group", "Autoscaled", "HTTP check"},
		About: "Stateless servers over three zones, which follow the load and replace a sick VM."},
	{Name: "control-plane", Icon: "shield-check", Title: "Confidential control plane", Traits: []string{"Group", "SEV-SNP", "Stateful", "TCP check"},
		About: "Three attestable VMs that keep their state disk and address through repairs and updates."},
	{Name: "worker", Icon: "lock", Title: "Confidential worker", Traits: []string{"Group", "SEV"},
		About: "Stateless VMs whose memory the host cannot read."},
	{Name: "hpc", Icon: "cpu", Title: "HPC node", Traits: []string{"Template", "C2", "Tier_1"},
		About: "Whole cores and fast networking, for a scheduler such as Slurm."},
	{Name: "spot-gpu", Icon: "zap", Title: "Spot GPU node", Traits: []string{"Template", "Spot", "L4"},
		About: "A GPU and local scratch space at the Spot price, for work that can be interrupted."},
}

// blanks offers an empty plan of each kind.
func blanks() (all []view.Preset) {
	for _, kind := range plan.Kinds {
		all = append(all, view.Preset{Name: string(kind.Kind), Icon: kind.Icon, Title: kind.Title, About: kind.Summary})
	}
	return all
}

func presetPlan(name string) (*plan.Plan, error) {
	text, err := presetFiles.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return nil, handlers.NotFound("There is no preset called " + plan.Quote(name) + ".")
	}
	p, findings := plan.Parse(text)
	if findings.HasErrors() {
		return nil, fmt.Errorf("read preset %s: %s", name, findings[0])
	}
	return p, nil
}
