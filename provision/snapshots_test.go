package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

func restoring(vms ...string) kind.Action { return kind.Action{Verb: job.RestoreMembers, VMs: vms} }

func (w *world) snapshot(p *plan.Plan) *job.Job {
	w.t.Helper()
	return w.ends(w.actOn(p, kind.Action{Verb: job.SnapshotMembers}), job.Succeeded)
}

func (w *world) snapshots() []*computepb.Snapshot {
	return must(w.outside.Snapshots(w.ctx, sandbox.Project, ""))
}

func (w *world) wantSnapshots(n int) {
	w.t.Helper()
	w.want(len(w.snapshots()) == n, "there are %d snapshots, want %d", len(w.snapshots()), n)
}

// wantKept holds the list of what is kept to some names, and returns its links.
func (w *world) wantKept(want ...string) (links []plan.Link) {
	w.t.Helper()
	time.Sleep(time.Minute) // for the readings that pages share
	var names []string
	for _, kept := range must(w.Kept(w.ctx, owner, webGroup)) {
		links, names = append(links, kept.Link), append(names, kept.Link.Name)
		w.want(kept.Monthly.Known, "%s has no price", kept.Link.Name)
	}
	w.want(slices.Equal(names, want), "kept are %v, want %v", names, want)
	return links
}

func TestARestoreGivesBackTheDataUnderTheSameNameAddressAndKey(t *testing.T) {
	inWorld(t, func(w *world) {
		const key = "projects/demo-project/locations/us-central1/keyRings/ring/cryptoKeys/key"
		p := quorumPlan(3, "instance.disks[1].diskEncryptionKey.kmsKeyName", key, stateParams+".diskType", "pd-ssd",
			"group.statefulPolicy.preservedState.disks.state.autoDelete", plan.DeletedWithVM)
		w.found(p)
		w.wantError(must(w.previewAction(webGroup, restoring("cp-2"))), "action.no-snapshot")
		w.snapshot(p)
		w.writeData(p, " later")
		address, worst := w.instance("cp-2").NetworkInterfaces[0].GetNetworkIP(), w.watch(p)
		_, err := w.submitAction(webGroup, restoring("cp-2"), request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "cp-2-1")
		w.ends(w.actOn(p, restoring("cp-2")), job.Succeeded, "cp-2-1")
		w.wantFloor(worst, 2)
		w.wantData(p, "cp-1 later", "cp-2", "cp-3 later")
		vm := w.instance("cp-2")
		disk := w.disk(plan.ShortName(vm.Disks[1].GetSource()))
		w.want(vm.NetworkInterfaces[0].GetNetworkIP() == address, "the address changed")
		w.want(strings.HasPrefix(disk.GetDiskEncryptionKey().GetKmsKeyName(), key) && plan.ShortName(disk.GetType()) == "pd-ssd", "the new disk is %v", disk)
		w.wantState(p, job.InPlace)

		// Neither an edit of the member nor a rollout takes the restored disk away.
		after := edited(onImage(p, "app-v2"), secondsID, "two")
		w.apply(after)
		w.wantData(p, "cp-1 later", "cp-2", "cp-3 later")

		w.ends(w.actOn(p, kind.Action{Verb: job.GiveKept, VMs: []string{"cp-2"}, Kept: w.wantKept("cp-2-1")}), job.Succeeded)
		w.wantData(p, "cp-1 later", "cp-2 later", "cp-3 later")
		w.wantKept(disk.GetName())
	})
}

func TestAnOldDiskIsListedAsSoonAsItIsLeft(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1)
		w.found(p)
		w.snapshot(p)
		j := w.actOn(p, restoring("cp-1"))
		w.until(j, func(j *job.Job) bool {
			must(w.Kept(w.ctx, owner, webGroup)) // as an open page does
			return j.State.Ended()
		})
		kept := must(w.Kept(w.ctx, owner, webGroup))
		w.want(len(kept) == 1 && kept[0].Link.Name == "cp-1-1" && kept[0].User.IsZero(), "kept are %v", kept)
	})
}

func TestARestoredFounderIsStillAFounder(t *testing.T) {
	inWorld(t, func(w *world) {
		p := edited(quorumPlan(1), "perInstanceConfigs", "")
		w.found(p)
		founder := w.vms(p)[0].Name
		w.apply(edited(p, "group.targetSize", "2"))
		w.ends(w.actOn(p, kind.Action{Verb: job.RecreateEmpty, VMs: []string{founder}}), job.Succeeded)
		w.apply(p)
		w.want(w.vms(p)[0].Name == founder, "the founder was deleted")
		w.wantData(p, "")
	})
}

func TestOnlyDroversOldestSnapshotsAreDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.keepSnapshots", "2")
		w.found(p)
		w.ok(w.cloud.Do(http.MethodPost, "global/snapshots", `{"name": "theirs", "sourceDisk": "zones/us-central1-a/disks/cp-1-1"}`))
		var jobs []string
		for range 4 {
			jobs = append(jobs, w.snapshot(p).ID)
		}
		var left []string
		for _, s := range must(w.config.Fleet.ReadSnapshots(w.ctx, w.picture())) {
			left = append(left, s.JobID)
		}
		w.want(slices.Equal(left, []string{jobs[3], jobs[2], ""}), "of %v, left are those of %q", jobs, left)
		theirs := plan.Link{Project: sandbox.Project, Collection: plan.Snapshots, Name: "theirs"}
		w.wantError(must(w.Preview(w.ctx, owner, request.Discard{Group: webGroup, Items: []plan.Link{theirs}})), "action.not-kept")
	})
}

func TestARolloutWaitsOutTheLimitOnSnapshots(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.snapshot", "true")
		w.found(p)
		for range 6 {
			w.snapshot(p)
		}
		time.Sleep(54 * time.Minute)
		w.wantWarning(w.preview(onImage(p, "app-v2")), "action.snapshot-limit")
		log := w.log(w.apply(onImage(p, "app-v2")))
		w.want(strings.Count(log, "at most six snapshots") == 1, "the log is\n%s", log)
		w.wantSnapshots(7)
	})
}

func TestNoMemberIsTakenWithoutItsSnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true")
		w.found(p)
		ids := w.vmIDs(p)
		w.ok(w.cloud.Inject(sandbox.FailingSnapshots()))
		j := w.ends(w.begin(onImage(p, "app-v2")), job.Paused, "cp-1 is untouched")
		w.want(slices.Equal(w.vmIDs(p), ids), "a member was taken")
		w.ok(w.cloud.Lift(sandbox.FailingSnapshots()))
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
	})
}

// failedRollout leaves cp-1 on a broken version, which has written to its disk.
func (w *world) failedRollout(p *plan.Plan, state job.State) *job.Job {
	j := w.begin(onImage(p, "app-broken"))
	w.until(j, func(j *job.Job) bool { return len(j.Rollout().Moved) > 0 })
	time.Sleep(10 * time.Second)
	w.ok(w.cloud.WriteData("cp-1", "state", "migrated"))
	return w.ends(j, state)
}

func TestARolloutThatWasRolledBackCanStillGetItsDataBack(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true", "rollout.onFailure", "rollback")
		w.found(p)
		j := w.failedRollout(p, job.RolledBack)
		w.wantData(p, "migrated", "cp-2")
		w.ends(w.actOn(p, kind.Action{Verb: job.RevertRollout, Job: j.ID}), job.Succeeded)
		w.wantData(p, "cp-1", "cp-2")
	})
}

func TestADestructionNamesTheSnapshotsThatOutliveIt(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, stateRule, plan.DeletedWithVM)
		id := w.found(p).PlanID
		w.snapshot(p)
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded, "2 snapshots that Drover took, with the label drover-group=web")
	})
}

func TestWhatADestructionKeepsIsOfferedAndCanBeDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		p := edited(quorumPlan(2), "perInstanceConfigs", "", "group.statefulPolicy.preservedState.internalIPs.nic0.autoDelete", "NEVER")
		id := w.found(p).PlanID
		names := slices.Sorted(slices.Values(namesOf(w.vms(p))))
		kept := []string{names[0] + "-nic0-internal", names[1] + "-nic0-internal", names[0] + "-1", names[1] + "-1"}
		destroy := func() { w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded) }
		w.wantKept()
		destroy()
		w.wantKept(kept...)

		findings := w.preview(p).Findings
		i := slices.IndexFunc(findings, func(f plan.Finding) bool { return f.Rule == "apply.kept-unused" })
		w.want(i >= 0, "nothing is offered: %v", findings)
		w.ok(p.Apply(*findings[i].Fix))
		w.apply(p)
		w.wantData(p, names...)
		w.wantState(p, job.InPlace)
		w.wantKept()

		destroy()
		discard := request.Discard{Group: webGroup, Items: w.wantKept(kept...)}
		_, err := w.submitted(discard, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "10 GB")
		w.ends(must(w.submitted(discard, consentToAll)), job.Succeeded)
		w.wantKept()
		w.want(len(w.listed("zones/us-central1-a/disks")) == 0, "disks are left")
	})
}

func TestANamesakeOfWhatWasKeptIsNotDrovers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(2))
		w.apply(quorumPlan(1))
		kept := w.wantKept("cp-2-1")
		w.ok(w.cloud.Do(http.MethodDelete, "zones/us-central1-a/disks/cp-2-1", ""))
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/disks", `{"name": "cp-2-1"}`))
		w.wantKept()
		w.wantError(must(w.Preview(w.ctx, owner, request.Discard{Group: webGroup, Items: kept})), "action.not-kept")
	})
}

func TestSnapshotsSurviveEveryFault(t *testing.T) {
	p := quorumPlan(1, "rollout.keepSnapshots", "1")
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job {
		w.snapshot(p)
		return w.actOn(p, kind.Action{Verb: job.SnapshotMembers})
	}, func(w *world) { w.wantSnapshots(1) }))
}

func TestARolloutWithSnapshotsSurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2, "rollout.snapshot", "true")
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job { return w.begin(onImage(p, "app-v2")) }, func(w *world) {
		w.wantSnapshots(2)
		w.wantSettled(onImage(p, "app-v2"))
	}))
}

func TestARestoreSurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2)
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job {
		w.snapshot(p)
		w.writeData(p, " later")
		return w.actOn(p, restoring("cp-1"))
	}, func(w *world) {
		w.wantData(p, "cp-1", "cp-2 later")
		w.wantKept("cp-1-1")
	}))
}

func TestRecreatingEmptySurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2)
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job {
		return w.actOn(p, kind.Action{Verb: job.RecreateEmpty, VMs: []string{"cp-1"}})
	}, func(w *world) {
		w.wantData(p, "", "cp-2")
		w.wantKept("cp-1-1")
	}))
}

func TestRevertingSurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2, "rollout.snapshot", "true")
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job {
		j := w.failedRollout(p, job.Paused)
		w.ok(w.cloud.WriteData("cp-2", "state", "cp-2 later"))
		return w.actOn(p, kind.Action{Verb: job.RevertRollout, Job: j.ID})
	}, func(w *world) {
		w.wantData(p, "cp-1", "cp-2 later")
		w.wantSettled(p)
		w.wantState(p, job.InPlace)
	}))
}

func TestGivingSurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2)
	breakEverywhere(t, onMembers(p, func(w *world) *job.Job {
		w.apply(quorumPlan(1))
		return w.actOn(p, kind.Action{Verb: job.GiveKept, VMs: []string{"heir"}, Kept: w.wantKept("cp-2-1")})
	}, func(w *world) {
		w.wantData(p, "cp-1", "cp-2")
		w.wantKept()
	}))
}

func TestDiscardingSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, onMembers(quorumPlan(2), func(w *world) *job.Job {
		w.apply(quorumPlan(1))
		return must(w.submitted(request.Discard{Group: webGroup, Items: w.wantKept("cp-2-1")}, consentToAll))
	}, func(w *world) {
		w.want(len(w.listed("zones/us-central1-a/disks")) == 2, "the disks are %v", w.listed("zones/us-central1-a/disks"))
		w.wantKept()
	}))
}
