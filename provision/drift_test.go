package provision

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func (w *world) wantDrift(group plan.Link, fields ...string) {
	w.t.Helper()
	time.Sleep(time.Millisecond) // or the last picture would count as fresh
	managed, err := w.Drift(w.ctx, owner, group)
	w.ok(err)
	var got []string
	for _, change := range managed.Drift {
		got = append(got, change.Field)
	}
	w.want(slices.Equal(got, fields), "the drift is %+v, want %v", managed.Drift, fields)
}

func TestWhatGoogleFillsInIsNotDrift(t *testing.T) {
	for name, p := range map[string]*plan.Plan{
		"plain":      webPlan("healthCheck", "{tcpHealthCheck: {}}"),
		"autoscaled": webPlan("location", "us-central1", "autoscaling", "{maxNumReplicas: 9}"),
		"stateful":   withState(webPlan("location", "us-central1"), "NEVER"),
		"particular": webPlan("description", "The shop", "group.namedPorts", "[{name: web, port: 80}, {name: admin, port: 81}]",
			"group.updatePolicy", "{type: PROACTIVE, maxSurge: {fixed: 1}, maxUnavailable: {fixed: 0}}",
			"group.allInstancesConfig.properties.labels.team", "shop"),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(p)
				w.ok(w.cloud.SetLoad("web", 6))
				time.Sleep(time.Minute)
				w.wantDrift(p.Key().Group())
				w.apply(onImage(p, "app-v2"))
				w.wantDrift(p.Key().Group())
			})
		})
	}
}

type outsideEdit struct {
	plan               *plan.Plan
	method, path, body string
	field              string
}

const webPath = "zones/us-central1-a/instanceGroupManagers/web"

func outsideEdits() map[string]outsideEdit {
	const scalers = "zones/us-central1-a/autoscalers"
	named := webPlan("healthCheck.name", "probe")
	return map[string]outsideEdit{
		"size":       {webPlan(), http.MethodPost, webPath + "/resize?size=3", "", "group.targetSize"},
		"type":       {webPlan(), http.MethodPatch, webPath, `{"updatePolicy": {"type": "PROACTIVE"}}`, "group.updatePolicy.type"},
		"surge":      {webPlan(), http.MethodPatch, webPath, `{"updatePolicy": {"maxSurge": {"fixed": 5}}}`, "group.updatePolicy.maxSurge"},
		"no healing": {webPlan(), http.MethodPatch, webPath, `{"autoHealingPolicies": []}`, "group.autoHealingPolicies"},
		"delay": {named, http.MethodPatch, webPath, `{"autoHealingPolicies": [{"healthCheck": "global/healthChecks/probe", "initialDelaySec": 0}]}`,
			"group.autoHealingPolicies[0].initialDelaySec"},
		"ports": {webPlan("group.namedPorts", "[{name: web, port: 80}]"), http.MethodPost, "zones/us-central1-a/instanceGroups/web/setNamedPorts",
			`{"namedPorts": [{"name": "admin", "port": 81}]}`, "group.namedPorts"},
		"label": {webPlan(), http.MethodPatch, webPath, `{"allInstancesConfig": {"properties": {"labels": {"team": "shop"}}}}`,
			"group.allInstancesConfig.properties.labels.team"},
		"probe":    {named, http.MethodPatch, "global/healthChecks/probe", `{"httpHealthCheck": {"requestPath": "/up"}}`, "healthCheck.httpHealthCheck.requestPath"},
		"template": {webPlan(), http.MethodPatch, webPath, `{"versions": [{"instanceTemplate": "global/instanceTemplates/other"}]}`, "template"},
		"bound": {autoscaled(webPlan()), http.MethodPatch, scalers + "?autoscaler=web", `{"name": "web", "autoscalingPolicy": {"maxNumReplicas": 9}}`,
			"autoscaling.maxNumReplicas"},
		"mode": {autoscaled(webPlan()), http.MethodPatch, scalers + "?autoscaler=web", `{"name": "web", "autoscalingPolicy": {"mode": "OFF"}}`,
			"autoscaling.mode"},
		"autoscaler gone": {autoscaled(webPlan()), http.MethodDelete, scalers + "/web", "", "autoscaling"},
		"autoscaler added": {webPlan(), http.MethodPost, scalers,
			`{"name": "theirs", "target": "` + webPath + `", "autoscalingPolicy": {"minNumReplicas": 3, "maxNumReplicas": 5}}`, "autoscaling"},
	}
}

// drifted applies the edit's plan and makes the edit.
func (w *world) drifted(edit outsideEdit) {
	w.t.Helper()
	w.foreign(sandbox.GroupSpec{Name: "other", Image: "app-v2"})
	w.apply(edit.plan)
	w.ok(w.cloud.Do(edit.method, edit.path, edit.body))
	time.Sleep(time.Minute)
	w.wantDrift(webGroup, edit.field)
}

func TestKeepingTheirsChangesThePlanAndNotTheGroup(t *testing.T) {
	for name, edit := range outsideEdits() {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.drifted(edit)
				fingerprint, settlement := w.group(edit.plan).GetFingerprint(), request.Settle{Link: webGroup, Keep: []string{edit.field}}
				preview := must(w.Preview(w.ctx, owner, settlement))
				started, err := w.submitted(settlement, request.Consent{Token: preview.Token})
				w.ok(err)
				if w.want((started != nil) == (name == "no healing"), "the steps are %+v", preview.Steps); started != nil {
					w.ends(started, job.Succeeded) // which deletes the plan's unused health check
				}
				w.want(w.group(edit.plan).GetFingerprint() == fingerprint, "the group was changed")
				w.wantDrift(webGroup)
				saved := must(w.PlanByKey(w.ctx, owner, edit.plan.Key()))
				w.want(saved.Applied == 2, "the plan is %+v", saved)
				w.wantNoChange(must(w.Revision(w.ctx, owner, saved.ID, 2)).Stated)
			})
		})
	}
}

func TestRestoringMineChangesTheGroupAndNotThePlan(t *testing.T) {
	for name, edit := range outsideEdits() {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.drifted(edit)
				settlement := request.Settle{Link: webGroup, Restore: []string{edit.field}}
				preview := must(w.Preview(w.ctx, owner, settlement))
				w.wantDrift(webGroup, edit.field)
				started, err := w.submitted(settlement, request.Consent{Token: preview.Token})
				w.ok(err)
				w.want(w.ends(started, job.Succeeded).Revision == 1, "restoring made a revision")
				w.wantDrift(webGroup)
				w.wantNoChange(edit.plan)
				w.want(w.group(edit.plan).GetTargetSize() == 2, "the size is %d", w.group(edit.plan).GetTargetSize())
			})
		})
	}
}

func TestDriftIsSettledFieldByField(t *testing.T) {
	inWorld(t, func(w *world) {
		const size, kind, surge = "group.targetSize", "group.updatePolicy.type", "group.updatePolicy.maxSurge"
		w.drifted(outsideEdits()["size"])
		w.edit(webPlan(), http.MethodPatch, "", `{"updatePolicy": {"type": "PROACTIVE", "maxSurge": {"fixed": 5}}}`)
		w.wantDrift(webGroup, size, surge, kind)
		w.ends(must(w.submitted(request.Settle{Link: webGroup, Keep: []string{size}, Restore: []string{kind}}, request.Consent{})), job.Succeeded)
		w.wantDrift(webGroup, surge)
		group := w.group(webPlan())
		w.want(group.GetTargetSize() == 3 && group.GetUpdatePolicy().GetType() == "OPPORTUNISTIC", "the group is %v", group)
	})
}

func TestOnlyValuesThatWereSeenAreKept(t *testing.T) {
	inWorld(t, func(w *world) {
		w.drifted(outsideEdits()["size"])
		settlement := request.Settle{Link: webGroup, Keep: []string{"group.targetSize"}}
		preview := must(w.Preview(w.ctx, owner, settlement))
		w.edit(webPlan(), http.MethodPost, "/resize?size=4", "")
		time.Sleep(time.Minute)
		_, err := w.submitted(settlement, request.Consent{Token: preview.Token})
		w.wantRefusal(err, request.Stale, "has changed")
		_, err = w.submitted(request.Settle{Link: webGroup, Keep: []string{"instance.machineType"}}, request.Consent{})
		w.wantRefusal(err, request.Stale, "does not differ")
	})
}

func TestAPausedRolloutsOverridesAreNotDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		p := autoscaled(webPlan("group.updatePolicy.type", "PROACTIVE", "rollout.onFailure", "pause"))
		w.apply(p)
		w.ends(w.begin(onImage(p, "app-broken")), job.Paused)
		w.wantDrift(webGroup)
	})
}
