package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/internal/sandbox"
)

var (
	campaignGroups   = flag.Int("campaign-groups", 100, "campaign: its `groups`, of which a fifth are in the first of two stages")
	campaignParallel = flag.Int("campaign-parallel", 20, "campaign: how many `groups` move at once")
)

// The cloud's delays and the soak are those of the other rollouts in docs/performance.md.
const (
	campaignOperation = 2 * time.Second
	campaignBoot      = 10 * time.Second
	campaignSoak      = 20 * time.Second
	campaignBake      = 20 * time.Second
	campaignVMs       = 2
	campaignTarget    = 1.25
)

// benchCampaign times one campaign beside the least that its stages, its soaks and the cloud allow.
func benchCampaign(ctx context.Context) error {
	if *campaignGroups < 2 || *campaignParallel < 1 {
		return fmt.Errorf("cannot run a campaign of %d groups, %d at once", *campaignGroups, *campaignParallel)
	}
	staging := max(1, *campaignGroups/5)
	var took, bare time.Duration
	err := inLab(ctx, sandbox.Options{OpDelay: campaignOperation, BootDelay: campaignBoot}, func(l *lab) {
		l.note(l.cloud.AddImage("base-1", "base", sandbox.Sound))
		l.createOnBase(staging)
		l.note(l.cloud.AddImage("base-2", "base", sandbox.Sound))
		bare = timeOf(l.rollBare)
		l.write("campaign.yaml", fmt.Sprintf(`{kind: campaign, name: bench, image: projects/demo-project/global/images/family/base, stages: [
			{name: staging, select: {names: [staging-*]}, parallel: %d, bake: %s}, {name: production, select: {names: [prod-*]}, parallel: %[1]d}]}`,
			*campaignParallel, campaignBake))
		var log string
		took = timeOf(func() { log = l.run("drover apply campaign.yaml") })
		if want := fmt.Sprintf("%d groups on base-2.", *campaignGroups); !strings.Contains(log, want) {
			l.note(fmt.Errorf("the campaign did not end with %q:\n%s", want, log))
		}
	})
	if err != nil {
		return err
	}
	waves := wavesOf(staging) + wavesOf(*campaignGroups-staging)
	least := time.Duration(waves)*bare + campaignBake
	ratio := float64(took) / float64(least)
	fmt.Printf("\nA campaign of %d groups of %d VMs, %d at once, with %s operations, a %s boot, soaks of %s and a bake of %s.\n\n",
		*campaignGroups, campaignVMs, *campaignParallel, campaignOperation, campaignBoot, campaignSoak, campaignBake)
	fmt.Printf("| Drover | Least time | Result | Target | Met |\n|---|---|---|---|---|\n"+
		"| %s | %s: the bake, and %d waves of %s by bare requests | %.2f times the least | at most %.2f | %s |\n",
		brief(took), brief(least), waves, brief(bare), ratio, campaignTarget, yesOrNo(ratio <= campaignTarget))
	return nil
}

// wavesOf is how many rollouts a stage takes one after another: its first group, and then the others.
func wavesOf(groups int) int { return 1 + (groups-1+*campaignParallel-1) / *campaignParallel }

func timeOf(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// createOnBase makes the campaign's groups, and one more named bare.
func (l *lab) createOnBase(staging int) {
	names := []string{"bare"}
	for i := range *campaignGroups {
		names = append(names, fmt.Sprintf("%s-%03d", map[bool]string{true: "staging", false: "prod"}[i < staging], i))
	}
	var all errgroup.Group
	all.SetLimit(40)
	for _, name := range names {
		l.write(name+".json", fmt.Sprintf(`{"kind": "group", "name": %q, "project": "demo-project", "location": "us-central1-a", "instance": %s,
			"group": {"targetSize": %d}, "healthCheck": {"type": "HTTP", "httpHealthCheck": {"port": 80}}, "rollout": {"soak": %q}}`,
			name, strings.Replace(instanceJSON, "app-v1", "family/base", 1), campaignVMs, campaignSoak))
		all.Go(func() error {
			if out, err := l.command(l.ctx, "drover", "apply", name+".json").CombinedOutput(); err != nil {
				return fmt.Errorf("creating %s: %w\n%s", name, err, out)
			}
			return nil
		})
	}
	l.note(all.Wait())
	fmt.Fprintln(os.Stderr, "made the campaign's groups")
}

// rollBare takes the cloud's own time for one group: the fewest calls that add a VM, see it healthy, soak it and only then
// delete an old one, for each VM, with no pause between them.
func (l *lab) rollBare() {
	const zone, group = "zones/us-central1-a", "instanceGroupManagers/bare"
	type managed struct{ Instance, CurrentAction string }
	settled := func(count int) (vms []managed) {
		l.await("the bare group to settle", func() bool {
			var list struct{ ManagedInstances []managed }
			l.post(zone+"/"+group+"/listManagedInstances", "", &list)
			vms = list.ManagedInstances
			return len(vms) == count && !slices.ContainsFunc(vms, func(vm managed) bool { return vm.CurrentAction != "NONE" })
		})
		return vms
	}
	old := settled(campaignVMs)
	l.change("global", "instanceTemplates", fmt.Sprintf(`{"name": "bare", "properties": %s}`, strings.Replace(instanceJSON, "app-v1", "base-2", 1)))
	l.change(zone, group+"/setInstanceTemplate", `{"instanceTemplate": "global/instanceTemplates/bare"}`)
	for _, vm := range old {
		l.change(zone, fmt.Sprintf("%s/resize?size=%d", group, campaignVMs+1), "")
		settled(campaignVMs + 1)
		time.Sleep(campaignSoak)
		l.change(zone, group+"/deleteInstances", fmt.Sprintf(`{"instances": [%q]}`, vm.Instance))
		settled(campaignVMs)
	}
}

// change posts a bare request to the sandbox, and waits for its operation.
func (l *lab) change(scope, path, body string) {
	var operation struct {
		Name  string
		Error json.RawMessage
	}
	l.post(scope+"/"+path, body, &operation)
	l.post(scope+"/operations/"+operation.Name+"/wait", "", &operation)
	if operation.Error != nil {
		l.note(fmt.Errorf("POST %s: %s", path, operation.Error))
	}
}

func (l *lab) post(path, body string, into any) {
	request, err := http.NewRequestWithContext(l.ctx, http.MethodPost, l.origin+"/compute/v1/projects/demo-project/"+path, strings.NewReader(body))
	if l.note(err); l.err != nil {
		return
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if l.note(err); err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		l.note(fmt.Errorf("POST %s: %s", path, response.Status))
	}
	l.note(json.NewDecoder(response.Body).Decode(into))
}
