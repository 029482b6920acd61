package provision

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

var webGroup = webPlan().Key().Group()

// foreign makes a group as another tool would, named web unless the spec says otherwise.
func (w *world) foreign(spec sandbox.GroupSpec) plan.Link {
	w.t.Helper()
	link := webGroup
	if spec.Name == "" {
		spec.Name = link.Name
	}
	if link.Name = spec.Name; spec.Location != "" {
		link.Location = spec.Location
	}
	w.ok(w.cloud.AddGroup(spec))
	return link
}

// adopt adopts a group, which must change nothing and leave no drift, and returns its plan as a user would save it.
func (w *world) adopt(group plan.Link) *plan.Plan {
	w.t.Helper()
	before := len(w.wire.changes())
	result, err := w.Submit(w.ctx, owner, request.Adopt{Link: group}, request.Consent{})
	id, started := result.PlanID, result.Job()
	w.ok(err)
	w.want(started == nil && len(w.wire.changes()) == before, "adopting changed the cloud")
	w.wantDrift(group)
	stated := parsed(string(must(w.Revision(w.ctx, owner, id, must(w.Plan(w.ctx, owner, id)).Applied)).Stated.YAML()))
	w.wantNoChange(stated)
	return stated
}

func (w *world) liveTemplate(group plan.Link) *plan.Plan {
	template := must(w.config.Fleet.Read(w.ctx, group, time.Now())).Newest().Template
	properties := must(w.outside.Template(w.ctx, template)).GetProperties()
	if properties.Metadata != nil {
		properties.Metadata.Fingerprint = nil
	}
	return &plan.Plan{Instance: properties}
}

func hasRule(findings plan.Findings, rule string) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Rule == rule })
}

func TestAnAdoptedGroupsNextRolloutChangesOnlyTheEditedField(t *testing.T) {
	for name, spec := range map[string]sandbox.GroupSpec{
		"zonal":    {Size: 2, Autohealing: true, Description: "made by hand", Labels: map[string]string{"team": "shop"}},
		"regional": {Size: 3, Location: "us-central1", Autohealing: true, MaxSize: 6},
		"stateful": {Size: 2, Location: "us-central1", Autohealing: true, Stateful: true},
		"spot":     {Size: 2, Spot: true, Autohealing: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				group := w.foreign(spec)
				before, policy := w.liveTemplate(group), must(w.outside.Group(w.ctx, group)).GetUpdatePolicy()
				stated := w.adopt(group)
				w.want(len(stated.Ignore) == 0 && !stated.Has("group.updatePolicy.maxUnavailable"), "the plan is\n%s", stated.YAML())
				w.want(slices.Equal(w.owned(), w.inventory()), "the plan owns %v of %v", w.owned(), w.inventory())

				next := edited(stated, "instance.machineType", "e2-medium", "rollout.soak", "1s")
				preview := w.preview(next)
				w.want(len(preview.Steps) == 2, "the steps are %+v", preview.Steps)
				w.want(spec.Stateful || preview.Impact.FewestIfWell == spec.Size, "the rollout would leave %d serving", preview.Impact.FewestIfWell)
				w.apply(next)
				changes := plan.Diff(before, w.liveTemplate(group))
				w.want(len(changes) == 1 && changes[0].Field == "instance.machineType", "the template changed in %+v", changes)
				after := must(w.outside.Group(w.ctx, group)).GetUpdatePolicy()
				w.want(len(plan.Diff(withPolicy(policy), withPolicy(after))) == 0, "the update policy went from %v to %v", policy, after)
				w.wantDrift(group)
			})
		})
	}
}

func withPolicy(policy *computepb.InstanceGroupManagerUpdatePolicy) *plan.Plan {
	return &plan.Plan{Group: &computepb.InstanceGroupManager{UpdatePolicy: policy}}
}

func TestAdoptionKeepsAnUpdatePolicyThatIsTheUsersOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 2})
		w.edit(webPlan(), http.MethodPatch, "", `{"updatePolicy": {"type": "PROACTIVE", "maxSurge": {"fixed": 4}, "maxUnavailable": {"fixed": 0}}}`)
		got := w.adopt(webGroup).Get("group.updatePolicy")
		w.want(got == `{"maxSurge":{"fixed":4},"maxUnavailable":{"fixed":0},"type":"PROACTIVE"}`, "the policy is %s", got)
	})
}

func TestAdoptionPinsAFamilyToTheImageThatTheVMsRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.AddImage("shop-1", "shop", sandbox.Sound))
		w.foreign(sandbox.GroupSpec{Size: 1, Image: "projects/demo-project/global/images/family/shop", Age: time.Nanosecond})
		time.Sleep(time.Minute)
		w.ok(w.cloud.AddImage("shop-2", "shop", sandbox.Sound))
		offers := must(w.Offers(w.ctx, owner, w.planID(w.adopt(webGroup))))
		w.want(len(offers.NewerImage) == 1 && strings.HasSuffix(offers.NewerImage[0].Old, "/shop-1"), "the offers are %+v", offers)
	})
}

func TestWhatIsSharedIsNamedAndNotOwned(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 1, Autohealing: true})
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-b/instanceGroupManagers", `{"name": "twin", "targetSize": 1,
			"instanceTemplate": "global/instanceTemplates/web", "autoHealingPolicies": [{"healthCheck": "global/healthChecks/web"}]}`))
		time.Sleep(time.Minute)
		first := w.adopt(webGroup)
		w.want(first.Instance != nil && first.HealthCheck == nil, "the first plan is\n%s", first.YAML())
		second := w.adopt(plan.Link{Project: sandbox.Project, Location: "us-central1-b", Collection: plan.Groups, Name: "twin"})
		w.want(second.Instance == nil && second.Get("group.autoHealingPolicies[0].initialDelaySec") == "0", "the second plan is\n%s", second.YAML())
	})
}

// ahead is a Google whose templates and VMs have a field that the client library lacks.
type ahead struct {
	next http.RoundTripper
	// returned is set once a request has held the field.
	returned atomic.Bool
}

func (a *ahead) RoundTrip(request *http.Request) (*http.Response, error) {
	field, neighbour := []byte(`"protectionTier":"STANDARD",`), []byte(`"onHostMaintenance"`)
	if request.Method == http.MethodPut {
		body := must(io.ReadAll(request.Body))
		a.returned.Store(bytes.Contains(body, field))
		body = bytes.Replace(body, field, nil, 1)
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := a.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := bytes.Replace(must(io.ReadAll(response.Body)), neighbour, append(field, neighbour...), 1)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

func TestATemplateWithAnUnknownFieldIsNotQuietlyTaken(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.next = &ahead{next: w.wire.next}
		w.foreign(sandbox.GroupSpec{Size: 1})
		named := must(w.Preview(w.ctx, owner, request.Adopt{Link: webGroup}))
		w.want(slices.Equal(named.Adoption.Unknown, []string{"instance.scheduling.protectionTier"}), "unknown: %v", named.Adoption.Unknown)
		w.want(named.Adoption.Stated.Instance == nil && hasRule(named.Findings, "adopt.template-named"), "the findings are %v", named.Findings)
		taken := must(w.Preview(w.ctx, owner, request.Adopt{Link: webGroup, DropUnknown: true}))
		w.want(taken.Adoption.Stated.Instance != nil && hasRule(taken.Findings, "adopt.fields-dropped"), "the findings are %v", taken.Findings)
		w.adopt(webGroup)
	})
}

func TestSomeGroupsCannotBeAdopted(t *testing.T) {
	inWorld(t, func(w *world) {
		refused := func(group plan.Link, kind request.RefusalKind, words string) {
			_, err := w.Submit(w.ctx, owner, request.Adopt{Link: group}, request.Consent{})
			w.wantRefusal(err, kind, words)
		}
		refused(w.foreign(sandbox.GroupSpec{Name: "gke-demo-pool-1a2b3c4d-grp", Size: 1}), request.Invalid, "GKE")
		refused(plan.Link{Project: "another", Location: "us-central1-a", Collection: plan.Groups, Name: "web"}, request.NotFound, "another")
		w.foreign(sandbox.GroupSpec{Name: "other", Size: 1})
		w.foreign(sandbox.GroupSpec{Size: 2})
		w.edit(webPlan(), http.MethodPatch, "", `{"versions": [{"instanceTemplate": "global/instanceTemplates/web"},
			{"instanceTemplate": "global/instanceTemplates/other", "targetSize": {"fixed": 1}}]}`)
		refused(webGroup, request.Invalid, "two versions")
		w.want(len(must(w.Plans(w.ctx, owner))) == 0, "a plan was left behind")
	})
}

func TestAdoptingTwiceMakesOnePlanAndLettingGoDeletesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 2, Autohealing: true, MaxSize: 3})
		inventory := w.inventory()
		stated := w.adopt(webGroup)
		w.adopt(webGroup)
		w.want(must(w.Plan(w.ctx, owner, w.planID(stated))).Revision == 1, "the second adoption added a revision")
		w.ok(w.release(w.planID(stated)))
		w.want(len(w.owned()) == 0 && slices.Equal(w.inventory(), inventory), "owned %v, in the cloud %v", w.owned(), w.inventory())
	})
}

func TestAdoptingAndRollingOutIsOneClick(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 2, Autohealing: true})
		w.foreign(sandbox.GroupSpec{Name: "next", Image: "app-v2"})
		adopt := request.Adopt{Link: webGroup, Template: plan.Link{Project: sandbox.Project, Collection: plan.Templates, Name: "next"}}
		preview := must(w.Preview(w.ctx, owner, adopt))
		w.want(preview.Impact != nil && len(must(w.Plans(w.ctx, owner))) == 0, "the preview is %+v", preview)

		result, err := w.Submit(w.ctx, owner, adopt, request.Consent{Token: preview.Token})
		id, started := result.PlanID, result.Job()
		w.ok(err)
		w.ends(started, job.Succeeded)
		saved := must(w.Plan(w.ctx, owner, id))
		w.want(saved.Applied == 2 && plan.ShortName(w.group(webPlan()).GetInstanceTemplate()) == "next", "the plan is %+v", saved)
		w.ends(must(w.applyChange(request.Change{PlanID: id, Revision: 1}, request.Consent{})), job.Succeeded)
		w.want(plan.ShortName(w.group(webPlan()).GetInstanceTemplate()) == "web", "the first revision does not lead back")
	})
}
