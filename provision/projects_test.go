package provision

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

const sharedSubnet = "projects/demo-host/regions/us-central1/subnetworks/shared"

// onSharedVPC returns group web in a project, with the host's subnet and an image of the first project.
func onSharedVPC(project string) *plan.Plan {
	return webPlan("project", project, "instance.networkInterfaces", "[{subnetwork: "+sharedSubnet+"}]")
}

// addStaging has the server manage the second project too.
func (w *world) addStaging() *sandbox.Cloud {
	w.config.Projects = append(w.config.Projects, sandbox.StagingProject)
	w.restart(0)
	return must(w.cloud.Staging())
}

func TestNamesakesInTwoProjectsRollInOrderAndAreDestroyedApart(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStaging()
		staging, production := onSharedVPC(sandbox.StagingProject), onSharedVPC(sandbox.Project)
		w.want(len(w.preview(staging).Findings) == 0, "a sound plan has %v", w.preview(staging).Findings)
		w.apply(staging)
		w.apply(production)

		jobs := w.inOrder(onImage(staging, "app-broken"), onImage(production, "app-broken"))
		w.ends(jobs[0], job.RolledBack)
		w.ends(jobs[1], job.Cancelled)
		staging, production = onImage(staging, "app-v2"), onImage(production, "app-v2")
		for _, j := range w.inOrder(staging, production) {
			w.ends(j, job.Succeeded)
		}
		for _, p := range []*plan.Plan{staging, production} {
			w.wantNoChange(p)
			vm := must(w.outside.Instance(w.ctx, plan.LinkOf(must(w.outside.ManagedInstances(w.ctx, p.Key().Group()))[0].GetInstance())))
			disk := must(w.outside.Disk(w.ctx, plan.LinkOf(vm.GetDisks()[0].GetSource())))
			w.want(plan.LinkOf(vm.GetSelfLink()).Project == p.Project && strings.HasSuffix(vm.GetNetworkInterfaces()[0].GetSubnetwork(), sharedSubnet) &&
				strings.HasSuffix(disk.GetSourceImage(), "projects/demo-project/global/images/app-v2"), "%s has %v on %v", p.Project, vm, disk)
		}

		w.ends(must(w.submitted(request.Destroy{PlanID: w.planID(staging)}, request.Consent{})), job.Succeeded)
		w.want(len(must(w.outside.Groups(w.ctx, sandbox.StagingProject)).Items) == 0 && w.group(production).GetTargetSize() == 2, "the wrong group went")
	})
}

func TestARoleInOneProjectGivesNothingInAnother(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStaging()
		production := w.apply(onSharedVPC(sandbox.Project))
		tester := access.Actor{Name: "tester", Person: access.Person{Name: "tester"}, Roles: access.Roles{sandbox.StagingProject: access.Operator}}
		own, other := request.Change{Plan: onSharedVPC(sandbox.StagingProject)}, request.Change{Plan: onImage(onSharedVPC(sandbox.Project), "app-v2")}
		for _, r := range []request.Request{request.Apply{Change: other}, request.Sequence{Changes: []request.Change{own, other}}, request.Destroy{PlanID: production.PlanID}} {
			_, err := w.Submit(w.ctx, tester, r, request.Consent{})
			_, denied := errors.AsType[*access.Denied](err)
			w.want(denied, "%T gave %v", r, err)
		}
		_, err := w.Job(w.ctx, tester, production.ID)
		w.want(err != nil, "the other project's job was shown")
		connections := must(w.Connections(w.ctx, tester))
		w.want(len(connections) == 1 && connections[0].Project == sandbox.StagingProject && connections[0].Faults() == nil, "got %v", connections)

		_, err = w.Submit(w.ctx, tester, request.Apply{Change: own}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "you need the viewer role there") // for the image, and not for the host's subnet
		tester.Roles[sandbox.Project] = access.Viewer
		w.ends(must(w.Submit(w.ctx, tester, request.Apply{Change: own}, request.Consent{})).Job(), job.Succeeded)
	})
}

func TestAGrantOnOneSharedSubnetIsEnoughAndLeavesTheFirewallUnknown(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, permission := range []string{"compute.firewalls.list", "compute.networks.list", "compute.subnetworks.list"} {
			w.ok(w.cloud.Inject(sandbox.MissingHostPermission(permission)))
		}
		usable := must(w.config.Lookup.SharedSubnetworks(w.ctx, sandbox.Project, "us-central1"))
		w.want(len(usable) == 1 && strings.HasSuffix(usable[0].GetSubnetwork(), sharedSubnet), "the usable subnets are %v", usable)
		findings := w.preview(onSharedVPC(sandbox.Project)).Findings
		w.want(len(findings) == 1 && strings.Contains(findings[0].Message, "is unknown, since the firewall rules of demo-host"), "got %v", findings)
		w.apply(onSharedVPC(sandbox.Project))
	})
}

func TestAMissingGrantIsMendedInTheProjectOfTheResource(t *testing.T) {
	inWorld(t, func(w *world) {
		staging, p := w.addStaging(), onSharedVPC(sandbox.StagingProject)
		w.ok(staging.Inject(sandbox.MissingHostPermission("compute.subnetworks.use")))
		j := w.ends(w.begin(p), job.Failed)
		w.want(slices.ContainsFunc(j.Steps, func(step job.Step) bool {
			return strings.Contains(step.Command, "binding demo-host ") && strings.HasSuffix(step.Command, "roles/compute.networkUser")
		}), "the job says:\n%s", w.log(j))

		w.ok(staging.Lift(sandbox.MissingHostPermission("compute.subnetworks.use")))
		w.ok(staging.Inject(sandbox.MissingAgentPermission("compute.images.useReadOnly")))
		j = w.until(w.begin(p), atRest)
		trouble := must(w.config.Fleet.Read(w.ctx, p.Key().Group(), j.EndedAt)).Trouble
		w.want(len(trouble) == 1 && strings.Contains(trouble[0].Command, "binding demo-project --role roles/compute.imageUser") &&
			strings.Contains(trouble[0].Command, "describe demo-staging "), "the diagnosis is %+v", trouble)
	})
}

func TestACampaignOverTwoProjectsNeedsARoleInBoth(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStaging()
		w.publish("base-1", sandbox.Sound)
		staging := onBase("stg-a", "project", sandbox.StagingProject, "instance.networkInterfaces", "[{subnetwork: "+sharedSubnet+"}]")
		w.apply(staging)
		w.apply(onBase("prod-a"))
		w.publish("base-2", sandbox.Sound)
		campaign := w.until(w.launch(patchDay("", "approval: true")), atStage("prod", asked))
		w.want(len(w.childrenOf(campaign)) == 1 && w.childrenOf(campaign)[0].Key == staging.Key(), "staging's project did not go first")

		tester := access.Actor{Name: "tester", Person: access.Person{Name: "tester"}, Roles: access.Roles{sandbox.StagingProject: access.Operator}}
		_, err := w.Job(w.ctx, tester, campaign.ID)
		w.want(err != nil, "an operator of one project sees the whole campaign")
		tester.Roles[sandbox.Project] = access.Viewer
		must(w.Job(w.ctx, tester, campaign.ID))
		w.want(w.Command(w.ctx, tester, campaign.ID, job.Abort) != nil, "a viewer of one of its projects aborted the campaign")
		w.wantImage("base-1", "prod-a")
	})
}
