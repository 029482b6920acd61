package provision

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// onBase returns a group of one VM on the family base. Its label env is its name up to the hyphen.
func onBase(name string, edits ...string) *plan.Plan {
	env, _, _ := strings.Cut(name, "-")
	return edited(onImage(named(name, "instance.labels.env", env, "group.targetSize", "1", "rollout.soak", "2s", "rollout.deadline", "20s"), "family/base"), edits...)
}

func (w *world) publish(name string, behaviour sandbox.Behaviour) {
	time.Sleep(10 * time.Second) // which outlasts the cached family
	w.ok(w.cloud.AddImage(name, "base", behaviour))
}

// fleetOnBase makes groups on base-1, and then publishes base-2.
func (w *world) fleetOnBase(next sandbox.Behaviour, names ...string) {
	w.publish("base-1", sandbox.Sound)
	for _, name := range names {
		w.apply(onBase(name))
	}
	w.publish("base-2", next)
}

// patchDay is a campaign of the stages stg and prod, each with more of its keys.
func patchDay(stg, prod string) request.Campaign {
	document, findings := plan.ParseCampaign([]byte(`{name: patch-day, image: projects/demo-project/global/images/family/base, stages: [
		{name: stg, select: {labels: {env: stg}}, ` + stg + `}, {name: prod, select: {labels: {env: prod}}, ` + prod + `}]}`))
	if len(findings) > 0 {
		panic(findings[0].String())
	}
	return request.Campaign{Document: document}
}

func (w *world) launch(c request.Campaign) *job.Job {
	w.t.Helper()
	j, err := w.submitted(c, request.Consent{})
	w.ok(err)
	w.want(j != nil, "the campaign started no job")
	return j
}

func (w *world) wantImage(image string, names ...string) {
	w.t.Helper()
	for _, name := range names {
		stored := must(w.store.PlanByKey(w.ctx, named(name).Key()))
		applied := must(w.store.Revision(w.ctx, stored.ID, stored.Applied))
		w.want(applied.Resolved.BootImage().Name == image, "%s has %s, want %s", name, applied.Resolved.BootImage().Name, image)
		w.wantNoChange(applied.Stated)
	}
}

func (w *world) childrenOf(campaign *job.Job) []job.Job {
	children := must(w.store.Jobs(w.ctx, db.JobFilter{}))
	slices.Reverse(children)
	return slices.DeleteFunc(children, func(j job.Job) bool { return j.ParentID != campaign.ID })
}

func atStage(name string, met func(*job.CampaignStage) bool) func(*job.Job) bool {
	return func(j *job.Job) bool { return j.Stage() != nil && j.Stage().Name == name && met(j.Stage()) }
}

func asked(s *job.CampaignStage) bool  { return s.Asked }
func baking(s *job.CampaignStage) bool { return !s.BakeFrom.IsZero() }

// listen adds a webhook, and returns a function that takes its messages out of the outbox.
func (w *world) listen() func() []string {
	w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
		return tx.SaveWebhook(w.ctx, &db.Webhook{Project: access.Everywhere, URL: "http://hooks.invalid/", Topics: db.Topics})
	}))
	return func() (messages []string) {
		for due := must(w.store.DueNotices(w.ctx)); len(due) > 0; due = must(w.store.DueNotices(w.ctx)) {
			messages = append(messages, due[0].Message)
			w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.DeleteNotice(w.ctx, due[0]) }))
		}
		return messages
	}
}

func TestCampaignTakesOneImageThroughItsStages(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "stg-b", "stg-c", "stg-d", "prod-a")
		must(w.submitted(request.Save{Change: request.Change{Plan: onBase("prod-a", "instance.machineType", "e2-medium")}}, request.Consent{}))
		messages, c := w.listen(), patchDay("parallel: 2, bake: 1m", "")
		campaign := w.launch(c)
		w.want(w.launch(c).ID == campaign.ID, "a second click started another")
		w.publish("base-3", sandbox.Sound)
		w.ends(campaign, job.Succeeded, "5 groups on base-2")

		jobs := w.childrenOf(campaign)
		first, second, third, fourth, production := jobs[0], jobs[1], jobs[2], jobs[3], jobs[4]
		w.want(!second.CreatedAt.Before(first.EndedAt), "the first group did not go alone")
		w.want(third.CreatedAt.Before(second.EndedAt), "no two groups moved at once")
		w.want(!fourth.CreatedAt.Before(second.EndedAt) || !fourth.CreatedAt.Before(third.EndedAt), "three groups moved at once")
		w.want(production.CreatedAt.Sub(fourth.EndedAt) >= time.Minute, "staging did not bake")
		w.wantImage("base-2", "stg-a", "stg-d", "prod-a")
		w.wantNoChange(onBase("prod-a")) // without the saved edit, and without falling back
		said := messages()
		w.want(len(said) == 2 && strings.Contains(said[0], "started") && strings.Contains(said[1], "succeeded"), "the messages are %q", said)
	})
}

func TestCampaignPreviewSaysWhoIsLeftOutAndWhatItTakes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "stg-b", "stg-c")
		w.apply(onBase("stg-new"))
		w.apply(onImage(onBase("stg-other"), "app-v1"))
		must(w.submitted(request.Save{Change: request.Change{Plan: onBase("stg-unmade")}}, request.Consent{}))
		preview := must(w.Preview(w.ctx, owner, patchDay("parallel: 2, bake: 1h", "")))
		var lines []string
		for _, group := range preview.Campaign.Stages[0].Groups {
			lines = append(lines, strings.TrimSpace(group.Key.Name+" "+string(group.State)+" "+group.Status))
		}
		w.want(slices.Equal(lines, []string{"stg-a waiting", "stg-b waiting", "stg-c waiting", "stg-new current",
			"stg-other left-out It runs app-v1, which is not of the family base.", "stg-unmade left-out Its plan is not in place."}), "the groups are %q", lines)
		quotas := preview.Campaign.Quotas
		cpus := slices.IndexFunc(quotas, func(q job.QuotaPeak) bool { return q.Location == "us-central1" && strings.HasSuffix(q.Metric, "CPUS") })
		w.want(cpus >= 0 && quotas[cpus].Peak == 4, "two surges of two vCPUs take %+v", quotas)
		w.want(preview.Campaign.Takes > time.Hour && preview.Campaign.Takes < time.Hour+2*time.Minute, "it takes %s", preview.Campaign.Takes)

		backwards := patchDay("", "")
		slices.Reverse(backwards.Document.Stages)
		_, err := w.submitted(backwards, request.Consent{})
		w.wantRefusal(err, request.Invalid, "an image that this one has not tried")
	})
}

func TestBadImageHaltsACampaignAtItsFirstGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Broken, "stg-a", "stg-b", "stg-c", "prod-a")
		messages, campaign := w.listen(), w.launch(patchDay("parallel: 5", ""))
		w.ends(campaign, job.Paused, "Halted in stage stg by stg-a")
		said := messages()
		w.want(len(said) == 2 && strings.Contains(said[1], "Halted"), "the messages are %q", said)
		w.command(campaign, job.Resume)
		w.ends(campaign, job.Paused, "by stg-a")
		w.command(campaign, job.LeaveOut)
		w.ends(campaign, job.Paused, "by stg-b.")
		w.want(len(w.childrenOf(campaign)) == 3, "after a group was left out, the next did not go alone")
		w.wantImage("base-1", "stg-a", "stg-b", "stg-c", "prod-a")

		w.publish("base-3", sandbox.Sound)
		w.ends(w.launch(patchDay("parallel: 5", "")), job.Succeeded)
		w.ends(campaign, job.Stopped, "took its place")
		w.wantImage("base-3", "stg-a", "prod-a")
	})
}

func TestTroubleDuringTheBakeHaltsACampaignEvenOnASecondRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		for range 2 {
			campaign := w.until(w.launch(patchDay("bake: 5m", "")), atStage("stg", baking))
			time.Sleep(20 * time.Second)
			vm := must(w.config.Fleet.Read(w.ctx, named("stg-a").Key().Group(), time.Now())).VMs[0].Link.Name
			w.ok(w.cloud.SetHealth(vm, false))
			w.ends(campaign, job.Paused, "Halted in stage stg by stg-a")
			w.wantImage("base-1", "prod-a")
			w.command(campaign, job.Cancel)
			w.ends(campaign, job.Cancelled)
			w.ok(w.cloud.SetHealth(vm, true))
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestBakeThatWentUnwatchedStartsAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		campaign := w.until(w.launch(patchDay("bake: 3m", "")), atStage("stg", baking))
		w.restart(10 * time.Minute)
		back := time.Now()
		w.ends(campaign, job.Succeeded)
		w.want(w.childrenOf(campaign)[1].CreatedAt.Sub(back) >= 3*time.Minute, "production began on a bake that nobody saw:\n%s", w.log(campaign))
	})
}

func TestCampaignIsTakenBackLastStageFirstEvenInAFreeze(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a", "prod-b", "prod-c")
		campaign := w.until(w.launch(patchDay("", "")), atStage("prod", func(s *job.CampaignStage) bool { return s.Groups[1].Changed }))
		w.freeze(time.Hour)
		w.command(campaign, job.Abort)
		w.ends(campaign, job.RolledBack, "Taken back")
		var titles []string
		for _, child := range w.childrenOf(campaign) {
			titles = append(titles, child.Title)
		}
		w.want(slices.Equal(titles[len(titles)-2:], []string{"Take group prod-a back to base-1", "Take group stg-a back to base-1"}), "the jobs are %q", titles)
		w.wantImage("base-1", "stg-a", "prod-a", "prod-b", "prod-c")
	})
}

func TestPausingACampaignPausesItsGroups(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		campaign := w.until(w.launch(patchDay("", "")), atStage("stg", func(s *job.CampaignStage) bool { return s.Groups[0].Changed }))
		w.command(campaign, job.Pause)
		w.ends(campaign, job.Paused, "on request")
		w.ends(&w.childrenOf(campaign)[0], job.Paused)
		w.command(campaign, job.Resume)
		w.ends(campaign, job.Succeeded)
		w.want(len(w.childrenOf(campaign)) == 2, "the paused job was not resumed")
	})
}

func TestStageAwaitsAPersonAndKeepsWhatWasAppliedMeanwhile(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a", "prod-b")
		campaign := w.until(w.launch(patchDay("", "approval: true")), atStage("prod", asked))
		larger := onBase("prod-a", "instance.machineType", "e2-medium")
		w.apply(larger)
		w.ends(w.actOn(named("prod-a"), kind.Action{Verb: job.ResizeGroup, Size: new(2)}), job.Succeeded)
		w.apply(onImage(onBase("prod-b"), "app-v2"))
		w.wantImage("base-1", "prod-a")

		token := access.Actor{Name: "token:ci", Person: owner.Person, Roles: owner.Roles}
		_, denied := errors.AsType[*access.Denied](w.Command(w.ctx, token, campaign.ID, job.Approve))
		w.want(denied, "a token approved a stage")
		w.command(campaign, job.Approve)
		w.ends(campaign, job.Paused, "prod-b", "would undo that")
		w.command(campaign, job.LeaveOut)
		w.ends(campaign, job.Succeeded, "1 left out")
		w.wantImage("base-2", "prod-a")
		w.wantNoChange(larger)
		w.wantImage("app-v2", "prod-b")
	})
}

func TestOneApprovalCoversTheCampaignThatItShowed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.SetPolicy(w.ctx, sandbox.Project, access.Policy{Approval: true}) }))
		second := access.Actor{Name: "second@example.com", Person: access.Person{Name: "second@example.com"}, Roles: owner.Roles}
		file := func() string {
			_, err := w.submitted(patchDay("", ""), request.Consent{})
			awaiting, filed := errors.AsType[*Awaiting](err)
			w.want(filed, "no request was filed: %v", err)
			return awaiting.Approval.ID
		}
		outdated := file()
		w.publish("base-3", sandbox.Sound)
		_, err := w.Approve(w.ctx, second, outdated)
		w.wantRefusal(err, request.Conflict, "base-3, not base-2")
		w.ends(&job.Job{ID: must(w.Approve(w.ctx, second, file())).JobIDs[0]}, job.Succeeded, "2 groups on base-3")
	})
}

func TestCampaignFollowsItsFamilyOncePerImageWhileItsAuthorMay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("base-1", sandbox.Sound)
		w.apply(onBase("stg-a"))
		person := access.Person{Name: "author@example.com", Domain: "example.com"}
		grant := func(role access.Role) {
			w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
				return tx.Grant(w.ctx, access.Grant{Subject: person.Name, Project: sandbox.Project, Role: role})
			}))
		}
		runs := func() []job.Job {
			w.ok(w.followFamilies(w.ctx))
			return must(w.store.Jobs(w.ctx, db.JobFilter{Key: must(w.store.Campaign(w.ctx, "patch-day")).Key()}))
		}
		grant(access.Operator)
		c := patchDay("", "")
		c.Document.Follow = true
		must(w.Submit(w.ctx, must(w.store.Actor(w.ctx, person)), c, request.Consent{}))
		w.want(len(runs()) == 0, "it ran with no newer image")

		w.publish("base-2", sandbox.Broken)
		failed := w.ends(&runs()[0], job.Paused)
		w.want(failed.Actor == person.Name, "it ran as %s", failed.Actor)
		w.command(failed, job.Cancel)
		w.ends(failed, job.Cancelled)
		w.want(len(runs()) == 1, "it tried the image again")

		grant(access.Viewer)
		w.publish("base-3", sandbox.Sound)
		w.want(len(runs()) == 1 && strings.Contains(must(w.Campaigns(w.ctx, owner))[0].Obstacle, "no longer an operator"), "it ran for a viewer")
		grant(access.Operator)
		w.ends(&runs()[0], job.Succeeded, "base-3")

		w.ok(w.Unfollow(w.ctx, owner, "patch-day"))
		w.publish("base-4", sandbox.Sound)
		w.want(len(runs()) == 2, "it ran after it was switched off")
	})
}

func TestPinnedImageOutlastsTheFileThatNamesAnOlderOne(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound)
		file := onImage(onBase("stg-a"), "base-1")
		id := w.apply(file).PlanID
		w.ends(w.launch(patchDay("", "")), job.Succeeded)
		w.wantNoChange(file)
		w.apply(edited(file, "instance.machineType", "e2-medium"))
		w.wantImage("base-2", "stg-a")
		w.want(must(w.applyChange(request.Change{PlanID: id, UpdateImage: true}, request.Consent{})) == nil, "an update went back to the older image")
		w.want(len(must(w.Offers(w.ctx, owner, id)).NewerImage) == 0, "the older image is offered as an update")

		w.ends(must(w.applyChange(request.Change{PlanID: id, Image: "base-1"}, request.Consent{})), job.Succeeded)
		w.wantImage("base-1", "stg-a")
		_, err := w.applyChange(request.Change{PlanID: id, Image: "base-9"}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "base-9")
	})
}

func TestCampaignReplacesAGroupWhosePlanSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("base-1", sandbox.Sound)
		w.apply(onBase("stg-a", "rollout.mode", "replace"))
		w.apply(withState(onBase("prod-a"), "NEVER"))
		w.publish("base-2", sandbox.Sound)
		w.ends(w.launch(patchDay("bake: 10s", "")), job.Succeeded, "2 groups on base-2.")
		w.wantImage("base-2", "stg-a", "prod-a")
	})
}

func TestCampaignSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
			return w.launch(patchDay("bake: 2s", ""))
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.wantImage("base-2", "stg-a", "prod-a") },
	})
}
