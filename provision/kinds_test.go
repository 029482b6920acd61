package provision

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// subjectOf returns the link of what a plan that is in place stands for.
func (w *world) subjectOf(p *plan.Plan) plan.Link {
	if p.Kind == plan.KindTemplate {
		return must(w.Lineage(w.ctx, owner, w.planID(p))).Current
	}
	return p.Key().Link()
}

// behindOurBack takes the cloud from one plan to another, and leaves Drover knowing only of the first.
func (w *world) behindOurBack(mine, theirs *plan.Plan) {
	w.t.Helper()
	id := w.apply(mine).PlanID
	ledger := must(w.store.Ledger(w.ctx, id))
	w.ends(w.force(theirs), job.Succeeded)
	w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
		for _, line := range must(tx.Ledger(w.ctx, id)) {
			w.ok(tx.Disown(w.ctx, id, line.Link))
		}
		for _, line := range ledger {
			w.ok(tx.Record(w.ctx, id, line))
		}
		return tx.SetApplied(w.ctx, id, 1)
	}))
}

func TestEveryExampleAndScenarioHasNoDriftAndIsAdoptedAsItIs(t *testing.T) {
	files := append(must(filepath.Glob("../examples/*.yaml")), must(filepath.Glob("../internal/plan/testdata/scenarios/*.yaml"))...)
	kinds := map[plan.Kind]bool{}
	for _, file := range files {
		p := parsed(string(must(os.ReadFile(filepath.Clean(file)))))
		if p.Kind == plan.KindGroup {
			continue
		}
		kinds[p.Kind] = true
		t.Run(filepath.Base(file), func(t *testing.T) {
			inWorld(t, func(w *world) {
				id := w.apply(p).PlanID
				link := w.subjectOf(p)
				w.wantDrift(link)
				w.wantNoChange(p)
				w.ok(w.release(id))
				stated := w.adopt(link)
				w.want(len(stated.Ignore) == 0, "the adopted plan is\n%s", stated.YAML())
			})
		})
	}
	if len(kinds) != 3 {
		t.Errorf("the plans are of the kinds %v", kinds)
	}
}

func TestAnAdoptedVMChangesOnlyInWhatIsEditedAndKeepsItsStaticAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Do(http.MethodPost, "regions/us-central1/addresses", `{"name": "door", "address": "198.18.7.7"}`))
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instances", `{"name": "app", "machineType": "zones/us-central1-a/machineTypes/n2-standard-2",
			"labels": {"team": "", "goog-ops-agent-policy": "v2"}, "networkInterfaces": [{"accessConfigs": [{"natIP": "198.18.7.7"}]}],
			"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/app-v1"}},
				{"initializeParams": {"diskName": "app-data", "diskSizeGb": "20"}}]}`))
		time.Sleep(time.Minute)
		stated, data := w.adopt(vmPlan().Key().VM()), w.disk("app-data").GetId()
		w.want(stated.Get("instance.networkInterfaces[0].accessConfigs[0].natIP") == "198.18.7.7" && !stated.Has("instance.networkInterfaces[0].networkIP") &&
			slices.Equal(stated.Keys("instance.labels"), []string{"team"}), "the plan is\n%s", stated.YAML())

		stated = edited(stated, "instance.labels.env", "prod", "instance.disks[1].initializeParams.diskSizeGb", "30")
		w.want(verbs(w.preview(stated)) == "resize setLabels", "the calls are %q", verbs(w.preview(stated)))
		w.apply(stated)
		stated = edited(stated, "vm.hostname", "app.example.internal")
		w.want(len(w.preview(stated).Loses()) == 0, "a new VM loses %v", w.preview(stated).Loses())
		w.ends(w.force(stated), job.Succeeded)
		w.want(w.disk("app-data").GetId() == data && w.vm().NetworkInterfaces[0].AccessConfigs[0].GetNatIP() == "198.18.7.7", "the new VM is %v", w.vm())
		w.wantDrift(stated.Key().VM())

		w.ends(must(w.submitted(request.Destroy{PlanID: w.planID(stated)}, anything)), job.Succeeded)
		w.want(len(w.inventory()) == 1 && w.disk("app-data").GetId() == data, "the cloud holds %v", w.inventory())
	})
}

func TestAVMWhoseImageIsGoneCanStillBeAdoptedAndChanged(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.release(w.apply(vmPlan()).PlanID))
		w.ok(w.cloud.DeleteImage("app-v1"))
		time.Sleep(time.Hour)
		stated := edited(w.adopt(vmPlan().Key().VM()), "instance.labels.env", "prod")
		w.want(verbs(w.preview(stated)) == "setLabels", "the calls are %q: %v", verbs(w.preview(stated)), w.preview(stated).Findings)
	})
}

func TestAVMsUnknownFieldIsNamedAtAdoptionAndOutlastsAnUpdate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.release(w.apply(vmPlan()).PlanID))
		google := &ahead{next: w.wire.next}
		w.wire.next = google
		link := vmPlan().Key().VM()
		preview := must(w.Preview(w.ctx, owner, request.Adopt{Link: link}))
		w.want(slices.Equal(preview.Adoption.Unknown, []string{"instance.scheduling.protectionTier"}) && hasRule(preview.Findings, "adopt.fields-dropped"),
			"unknown: %v, findings: %v", preview.Adoption.Unknown, preview.Findings)
		w.apply(edited(w.adopt(link), "instance.canIpForward", "true"))
		w.want(w.vm().GetCanIpForward() && google.returned.Load(), "the update went without the field")
	})
}

func TestAnAdoptedPoolHasItsPresentSizeAndChangesOnlyInWhatIsEdited(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.AddNodePool("demo", "batch", 3))
		w.editPool(http.MethodPost, ":setSize", `{"nodeCount": 0}`)
		w.editPool(http.MethodPost, ":setManagement", `{"management": {}}`)
		stated := w.adopt(poolPlan().Key().Pool())
		w.want(stated.Get("nodePool.initialNodeCount") == "0" && stated.Has("nodePool.version") && stated.Has("nodePool.management"), "the plan is\n%s", stated.YAML())
		stated = edited(stated, "nodePool.config.labels.team", "a")
		w.want(verbs(w.preview(stated)) == "update", "the calls are %q", verbs(w.preview(stated)))
		w.apply(stated)
		w.wantDrift(stated.Key().Pool())
	})
}

func TestAnImportedVMOrPoolThatExistsDiffersOnlyInWhatWasEdited(t *testing.T) {
	for file, label := range map[string]string{"app": "instance.labels.new", "gpu": "nodePool.config.labels.new", "sandbox": "nodePool.config.labels.new", "win": "nodePool.config.labels.new"} {
		t.Run(file, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := parsed(string(must(os.ReadFile("../internal/plan/testdata/scenarios/" + file + ".yaml"))))
				w.ok(w.release(w.apply(p).PlanID))
				p = edited(p, label, "yes")
				existing := must(w.Compare(w.ctx, owner, p, p.Key().Link()))
				w.want(existing.Obstacle == "" && len(existing.Changes) == 1, "the import found %+v", existing)
				id := must(w.AdoptImported(w.ctx, owner, p, p.Key().Link(), true))
				preview := must(w.Preview(w.ctx, owner, request.Apply{Change: request.Change{PlanID: id}}))
				calls := strings.Fields(strings.ReplaceAll(verbs(preview), string(job.Record), ""))
				w.want(len(calls) == 1 && preview.Effect.Disruption == job.Refresh, "the edit takes %q for %v: %v", calls, preview.Changes, preview.Findings)
			})
		})
	}
}

func TestWhatAGroupOrGKERunsCannotBeAdoptedOrStopped(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.AddNodePool("demo", "batch", 1))
		group := must(w.config.Fleet.Read(w.ctx, plan.LinkOf(w.pool().InstanceGroupUrls[0]), time.Now()))
		_, err := w.Submit(w.ctx, owner, request.Adopt{Link: group.Newest().Template}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "GKE manages this template")
		_, err = w.Submit(w.ctx, owner, request.Adopt{Link: group.VMs[0].Link}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "belongs to the group "+group.Link.Name)
		_, err = w.submitAction(group.VMs[0].Link, kind.Action{Verb: job.StopSingle}, anything)
		w.wantRefusal(err, request.Invalid, "belongs to the group")
		_, err = w.submitAction(poolPlan().Key().Pool(), kind.Action{Verb: job.StopSingle}, anything)
		w.wantRefusal(err, request.Invalid, "no action")
	})
}

// outsideChange takes the cloud from a plan to that plan with some edits, in which one field drifts.
type outsideChange struct {
	mine  *plan.Plan
	edits []string
	field string
}

func outsideChanges() map[string]outsideChange {
	const nic, node, login = "instance.networkInterfaces[0].", "nodePool.config.", `iam["roles/compute.osLogin"]`
	same := func(mine *plan.Plan, field, value string) outsideChange {
		return outsideChange{mine, []string{field, value}, field}
	}
	// Deleting a disk takes the plan's leave, so one that is to be detached is in a section of its own.
	spare := vmPlan("disks[0]", "{name: shared, sizeGb: 10}")
	const snapshots, hours = "resourcePolicies[0].snapshotSchedulePolicy.", "resourcePolicies[1].instanceSchedulePolicy"
	scheduled := vmPlan("resourcePolicies[0]", dailySnapshots, "instance.disks[1].initializeParams.resourcePolicies", "[daily]",
		"resourcePolicies[1]", `{name: hours, instanceSchedulePolicy: {timeZone: UTC, vmStopSchedule: {schedule: "0 19 * * *"}}}`, "instance.resourcePolicies", "[hours]")
	return map[string]outsideChange{
		"label added":      same(vmPlan(), "instance.labels.env", "prod"),
		"label removed":    same(vmPlan("instance.labels.env", "prod"), "instance.labels.env", ""),
		"empty label":      {vmPlan("instance.labels.env", "prod"), []string{"instance.labels", `{env: prod, flag: ""}`}, "instance.labels.flag"},
		"metadata":         {vmPlan(), []string{"instance.metadata.items", "[{key: startup-script, value: reboot}]"}, "instance.metadata.items.startup-script"},
		"tags":             same(vmPlan("instance.tags.items", "[ssh]"), "instance.tags.items", "[web, ssh]"),
		"machine":          same(vmPlan(), "instance.machineType", "n2-standard-4"),
		"description":      {vmPlan("description", "mine"), []string{"description", "theirs"}, "instance.description"},
		"protection":       same(vmPlan(), "vm.deletionProtection", "true"),
		"scheduling":       same(vmPlan(), "instance.scheduling", "{automaticRestart: false}"),
		"account":          same(vmPlan(), "instance.serviceAccounts", "[{scopes: [cloud-platform]}]"),
		"external address": same(vmPlan(), nic+"accessConfigs", "[{}]"),
		"alias range":      same(vmPlan(), nic+"aliasIpRanges", "[{subnetworkRangeName: pods, ipCidrRange: /28}]"),
		"outside member":   same(vmPlan(login, `["user:a@example.com"]`), login, `["user:a@example.com", "user:x@example.com"]`),
		"outside role":     same(vmPlan(), login, `["user:x@example.com"]`),
		"disk label":       same(vmPlan(), "instance.disks[1].initializeParams.labels.tier", "gold"),
		"disk grown":       same(vmPlan(), "instance.disks[1].initializeParams.diskSizeGb", "50"),
		"disk autoDelete":  same(vmPlan(), "instance.disks[1].autoDelete", "false"),
		"disk attached":    {spare, []string{"instance.disks[2]", "{source: shared}"}, "instance.disks.shared"},
		"disk detached":    same(edited(spare, "instance.disks[2]", "{source: shared}"), "instance.disks[2]", ""),
		"snapshot cycle":   same(scheduled, snapshots+"schedule", `{hourlySchedule: {hoursInCycle: 6, startTime: "02:00"}}`),
		"retention":        same(scheduled, snapshots+"retentionPolicy", "{maxRetentionDays: 3}"),
		"office hours":     {scheduled, []string{hours + ".vmStartSchedule.schedule", "0 7 * * *"}, hours},

		"pool resized":    same(poolPlan(), "nodePool.initialNodeCount", "0"),
		"pool autoscaled": same(poolPlan(), "nodePool.autoscaling", "{maxNodeCount: 4}"),
		"pool bounds":     same(poolPlan("nodePool.autoscaling", "{maxNodeCount: 4}"), "nodePool.autoscaling", "{maxNodeCount: 9}"),
		"pool management": same(poolPlan(), "nodePool.management", "{autoRepair: false, autoUpgrade: false}"),
		"pool label":      same(poolPlan(), node+"labels.team", "a"),
		"pool taints":     same(poolPlan(), node+"taints", "[{key: a, value: b, effect: NO_SCHEDULE}]"),
		"pool machine":    same(poolPlan(), node+"machineType", "n2-standard-4"),
		"pool zones":      same(poolPlan("nodePool.locations", "[us-central1-a]"), "nodePool.locations", "[us-central1-a, us-central1-b]"),
		"pool surge":      same(poolPlan("nodePool.upgradeSettings", "{maxSurge: 1, maxUnavailable: 0}"), "nodePool.upgradeSettings", "{maxSurge: 1, maxUnavailable: 1}"),
		"pool version": same(poolPlan("nodePool.version", "1.34", "nodePool.management", "{autoRepair: true, autoUpgrade: false}"),
			"nodePool.version", "1.35"),
	}
}

func TestTheDriftOfAVMOrPoolIsKeptOrRestored(t *testing.T) {
	for name, c := range outsideChanges() {
		link := c.mine.Key().Link()
		drifted := func(w *world) {
			w.behindOurBack(c.mine, edited(c.mine, c.edits...))
			w.wantDrift(link, c.field)
		}
		t.Run("keep "+name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				drifted(w)
				settlement := request.Settle{Link: link, Keep: []string{c.field}}
				preview := must(w.Preview(w.ctx, owner, settlement))
				started, err := w.submitted(settlement, request.Consent{Token: preview.Token})
				w.ok(err)
				w.want(started == nil, "keeping takes %q", verbs(preview))
				w.wantDrift(link)
				saved := must(w.PlanByKey(w.ctx, owner, c.mine.Key()))
				w.wantNoChange(parsed(string(must(w.Revision(w.ctx, owner, saved.ID, saved.Applied)).Stated.YAML())))
			})
		})
		t.Run("restore "+name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				drifted(w)
				started, err := w.submitted(request.Settle{Link: link, Restore: []string{c.field}}, anything)
				w.ok(err)
				w.want(started != nil && w.ends(started, job.Succeeded).Revision == 1, "restoring ran %+v", started)
				w.wantDrift(link)
				w.wantNoChange(c.mine)
			})
		})
	}
}

func TestSettlingAVMNeverStopsItOrLosesADiskUnasked(t *testing.T) {
	const size, machine = "instance.disks[1].initializeParams.diskSizeGb", "instance.machineType"
	inWorld(t, func(w *world) {
		link := vmPlan().Key().VM()
		w.behindOurBack(vmPlan(), vmPlan(size, "50", machine, "n2-standard-4"))
		_, err := w.submitted(request.Settle{Link: link, Restore: []string{machine}}, request.Consent{})
		w.wantRefusal(err, request.StopNotAllowed, "stops VM app")
		_, err = w.submitted(request.Settle{Link: link, Restore: []string{size}}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "Disk app-1 (50 GB)")

		w.editVM("detachDisk?deviceName=data", "")
		started, err := w.submitted(request.Settle{Link: link, Keep: []string{"instance.disks[1]"}}, anything)
		w.want(err == nil && started == nil && w.disk("app-1").GetSizeGb() == 50, "keeping a disk detached ran %+v: %v", started, err)
		w.wantDrift(link, machine)
	})
}

func TestATemplateDriftsByBeingDeletedOrMadeAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		p := templatePlan()
		w.apply(p)
		link := w.subjectOf(p)
		remove := func() { w.ok(w.cloud.Do(http.MethodDelete, "global/instanceTemplates/"+link.Name, "")) }
		remove()
		w.wantDrift(link, "template")
		_, err := w.submitted(request.Settle{Link: link, Keep: []string{"template"}}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "nothing to keep")
		w.ends(must(w.submitted(request.Settle{Link: link, Restore: []string{"template"}}, request.Consent{})), job.Succeeded)
		w.wantDrift(link)

		remove()
		w.ok(w.cloud.Do(http.MethodPost, "global/instanceTemplates", `{"name": "`+link.Name+`", "properties": {"machineType": "e2-small", "networkInterfaces": [{}],
			"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/app-v2"}}]}}`))
		w.wantDrift(link, "template")
		_, err = w.Submit(w.ctx, owner, request.Adopt{Link: link}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "Settle its drift")
		started, err := w.submitted(request.Settle{Link: link, Keep: []string{"template"}}, request.Consent{})
		w.want(err == nil && started == nil && w.subjectOf(p) == link, "keeping ran %+v: %v", started, err)
		w.wantDrift(link)
		kept := must(w.Revision(w.ctx, owner, w.planID(p), 2)).Stated
		w.want(kept.Instance.GetMachineType() == "e2-small", "the plan is\n%s", kept.YAML())
		w.wantNoChange(kept)
	})
}

func TestAnAdoptedTemplateKeepsItsLinkUntilItIsEdited(t *testing.T) {
	inWorld(t, func(w *world) {
		link := must(w.config.Fleet.Read(w.ctx, w.foreign(sandbox.GroupSpec{Location: "europe-west3", Size: 1}), time.Now())).Newest().Template
		stated := w.adopt(link)
		w.want(stated.Location == "europe-west3" && w.subjectOf(stated) == link, "the plan of %s is\n%s", link, stated.YAML())
		w.apply(onImage(stated, "app-v2"))
		w.want(w.subjectOf(stated) != link && slices.Contains(w.inventory(), link.String()), "the cloud holds %v", w.inventory())
	})
}

func TestStoppingAndStartingAVMIsNotDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		p := vmPlan("instance.networkInterfaces[0].accessConfigs", "[{}]", "instance.disks[2]", "{initializeParams: {diskType: local-ssd}}")
		w.apply(p)
		link := p.Key().VM()
		_, err := w.submitAction(link, kind.Action{Verb: job.StopSingle}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "1 local SSD")
		for _, c := range []struct {
			verb   job.ActionVerb
			status string
		}{{job.StopSingle, "TERMINATED"}, {job.StartSingle, "RUNNING"}} {
			started := must(w.submitAction(link, kind.Action{Verb: c.verb}, request.Consent{DataLoss: true}))
			w.want(must(w.submitAction(link, kind.Action{Verb: c.verb}, request.Consent{DataLoss: true})).ID == started.ID, "a second click started a second job")
			w.ends(started, job.Succeeded)
			w.want(w.vm().GetStatus() == c.status, "the VM is %s", w.vm().GetStatus())
			w.want(must(w.submitAction(link, kind.Action{Verb: c.verb}, request.Consent{})) == nil, "there was something left to do")
			w.wantDrift(link)
			w.wantNoChange(p)
		}
	})
}

func TestStoppingAVMSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			return must(w.submitAction(w.apply(vmPlan()).Key.VM(), kind.Action{Verb: job.StopSingle}, request.Consent{}))
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.want(w.vm().GetStatus() == "TERMINATED", "the VM is %s", w.vm().GetStatus()) },
	})
}

// wantNodes fails unless every node of the pool is of a machine type.
func (w *world) wantNodes(machine string) {
	w.t.Helper()
	for _, vm := range must(w.config.Fleet.Read(w.ctx, plan.LinkOf(w.pool().InstanceGroupUrls[0]), time.Now())).VMs {
		has := must(w.outside.Instance(w.ctx, vm.Link)).GetMachineType()
		w.want(strings.HasSuffix(has, machine), "%s is a %s", vm.Link.Name, has)
	}
}

func TestAnUpgradeThatAnotherToolBeganIsCancelledAndRolledBack(t *testing.T) {
	inWorld(t, func(w *world) {
		link := poolPlan().Key().Pool()
		w.ok(w.cloud.AddNodePool("demo", "batch", 6))
		act := func(verb job.ActionVerb) (*job.Job, error) {
			return w.submitAction(link, kind.Action{Verb: verb}, request.Consent{})
		}
		_, err := act(job.RollBackNodeUpgrade)
		w.wantRefusal(err, request.Invalid, "cancelled or has failed")
		w.call(http.MethodPut, "/v1/"+link.String(), `{"machineType": "n2-standard-4"}`)
		time.Sleep(10 * time.Second)
		_, err = act(job.RollBackNodeUpgrade)
		w.wantRefusal(err, request.Invalid, "still going on")
		w.ends(must(act(job.CancelNodeUpgrade)), job.Succeeded)
		time.Sleep(time.Minute)
		upgrade := must(w.config.Fleet.ReadPool(w.ctx, link)).Upgrade()
		w.want(upgrade.Err != nil && upgrade.NodesDone > 0 && upgrade.NodesDone < 6, "the upgrade is %+v", upgrade)
		w.ends(must(act(job.RollBackNodeUpgrade)), job.Succeeded)
		w.wantNodes("e2-medium")
	})
}

func TestRollingBackAnUpgradeSurvivesEveryFault(t *testing.T) {
	before := poolPlan("nodePool.initialNodeCount", "4")
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			w.cancelledUpgrade()
			return must(w.submitAction(before.Key().Pool(), kind.Action{Verb: job.RollBackNodeUpgrade}, request.Consent{}))
		},
		ends: job.Succeeded,
		verify: func(w *world) {
			w.wantNodes(before.NodePool.Config.MachineType)
			w.wantDrift(before.Key().Pool())
			w.wantNoChange(before)
		},
	})
}
