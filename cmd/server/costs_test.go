package main

import (
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web"
	"drover/web/webtest"
)

func TestCostsAddsUpWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{
		Groups: []sandbox.GroupSpec{
			{Name: "web", Size: 2, MachineType: "e2-standard-2", Labels: map[string]string{"env": "prod", "team": "-shop"}},
			{Name: "solver", MachineType: "h4d-standard-192", Labels: map[string]string{"env": "lab"}},
		},
		Configure: func(config *web.Config) {
			config.Open, config.Projects = false, []string{sandbox.Project, sandbox.StagingProject}
		},
	})
	sh := shell{"DROVER_URL": s.URL, "DROVER_TOKEN": webtest.Token}
	sh.run(t, "costs", exitOK, "LABEL ENV", "prod", "1 group", "unknown", "List prices in US dollars of")
	sh.run(t, "costs --label team", exitOK, "-shop", "(none)")
	sh.run(t, "costs --csv", exitOK, "label:env,label:team", "prod,'-shop", "h4d-standard-192,0,,")
	sh.run(t, "costs --csv --json", exitUsage, "takes neither")
	sh.run(t, "status web", exitOK, "Cost a month: $9")
	groups := printedJSON[[]api.Group](t, sh.run(t, "status --json", exitOK))
	if len(groups) != 2 || groups[0].Cost.USDPerMonth != nil || *groups[1].Cost.USDPerMonth < 97.84 || groups[1].Labels["team"] != "-shop" {
		t.Errorf("the groups are %+v", groups)
	}
	outsider := shell{"DROVER_URL": s.URL, "DROVER_TOKEN": s.NewToken("reader", sandbox.StagingProject, access.Viewer)}
	if costs := printedJSON[api.Costs](t, outsider.run(t, "costs --json", exitOK)); costs.Total.Groups+len(costs.LabelKeys) > 0 {
		t.Errorf("an outsider sees %+v", costs)
	}
}
