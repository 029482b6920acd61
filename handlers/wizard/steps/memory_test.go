package steps_test

import (
	"bytes"
	"slices"
	"testing"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

func TestAnOldPageChangesOnlyWhatWasChangedOnIt(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	old := d.filled("scale", map[string]string{"rollout.soak": "5m"})
	d.answer("scale", "autoscaling.maxNumReplicas", "9", "autoscaling.minNumReplicas", "few")
	d.post("scale", old)
	d.states("autoscaling.maxNumReplicas", "9", "rollout.soak", "5m")
	if got := d.filled("scale", nil).Get("autoscaling.minNumReplicas"); got != "few" {
		t.Errorf("the other tab's unread text has become %q", got)
	}
}

func TestAnAnswerCanBeTakenBackBeforeThePageIsRedrawn(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	back := d.filled("scale", nil)
	d.answer("scale", "rollout.soak", "5m")
	back.Set(form.EditedName, "rollout.soak")
	d.post("scale", back)
	d.states("rollout.soak", "90s")
}

func TestAnOldPageDoesNotWriteToTheDiskThatTookAnotherOnesPlace(t *testing.T) {
	t.Parallel()
	d := open(t, "../presets/control-plane.yaml")
	old := d.filled("disks", map[string]string{"instance.disks[1]" + size: "999", "instance.disks[0]" + size: "21", "do": "remove:instance.disks[1]"})
	fix := d.memory.FixValue(d.plan, plan.Fix{Edits: []plan.Edit{{Path: "instance.disks[1].autoDelete", Value: "false"}}}, "")
	d.answer("disks", "do", "remove:instance.disks[1]", "do", "add:data")
	old.Set(form.FixName, fix)
	d.post("disks", old)
	d.states("instance.disks[1]"+size, "100", "instance.disks[1].autoDelete", "true", "instance.disks[0]"+size, "21")
	if !slices.Equal(d.memory.LeftOut, []string{"999"}) {
		t.Errorf("left out %q, want the size of the disk that has gone", d.memory.LeftOut)
	}
}

func TestAnOldPageFindsAnEntryThatTheYAMLHasMoved(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	old := d.filled("disks", map[string]string{"instance.disks[1]" + size: "999"})
	next := d.plan.Clone()
	slices.Reverse(next.Instance.Disks[1:])
	d.memory.Rewritten(d.plan, next)
	d.plan = next
	d.post("disks", old)
	d.states("instance.disks[3]"+size, "999", "instance.disks[1]"+size, "")
}

func TestAnOldPageAttachesAScheduleToTheDiskThatWasTicked(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/vm.yaml")
	old := d.filled("schedules", map[string]string{"resourcePolicies[0]:applies": "disks[1].resourcePolicies"})
	d.answer("disks", "do", "remove:instance.disks[1]")
	d.post("schedules", old)
	d.states("disks[0].name", "ledger-spare", "disks[0].resourcePolicies", `["weekly"]`)
}

func TestAnEntryKeepsItsCardWhateverItsKey(t *testing.T) {
	t.Parallel()
	const entry = metadata + "[1]"
	d := open(t, "../presets/web.yaml")
	d.answer("identity", "do", "add:"+metadata+":Add a metadata entry", entry+".key", "user-data", entry+".value", "#cloud-config")
	d.states(entry+".key", "user-data", entry+".value", "#cloud-config")
	script := d.plan.Get(metadata + "[0].value")
	d.answer("identity", entry+".key", "startup-script")
	d.states(entry+".key", "user-data", metadata+"[0].value", script)
}

func TestANameThatWasTakenIsWrittenOnceItIsFree(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	d.answer("disks", "instance.disks[3].deviceName", "log.v1", "instance.disks[1].deviceName", "journal")
	d.states("instance.disks[3].deviceName", "log.v1")
}

// The arrow keys choose every option on their way down a field, and again on their way back.
func TestPassingThroughEveryOptionChangesNothing(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"testdata/group.yaml", "testdata/vm.yaml", "testdata/nodepool.yaml", "../presets/control-plane.yaml"} {
		for _, step := range build(load(t, file)) {
			for field := range step.Form.Fields() {
				values := []string{"", form.Ticked}
				if field.Control != form.Checkbox {
					values = nil
					for _, choice := range field.Options() {
						values = append(values, choice.Value)
					}
				}
				if field.As.Write == nil || !slices.Contains([]form.Control{form.Select, form.Cards, form.Checkbox}, field.Control) {
					continue
				}
				d := open(t, file)
				before := d.plan
				for _, value := range append(values, field.Value) {
					d.answer(step.Slug, field.Key(), value)
				}
				if !bytes.Equal(before.JSON(), d.plan.JSON()) {
					t.Errorf("%s: %s changed %v", file, field.Key(), plan.Diff(before, d.plan))
				}
			}
		}
	}
}

func TestWhatComesBackWithAnOptionYieldsToLaterAnswers(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	d.answer("scale", "healthCheck", "HTTPS", "healthCheck.httpsHealthCheck.requestPath", "/ready", "healthCheck", "TCP", "healthCheck", "HTTP")
	d.states("healthCheck.httpHealthCheck", `{"host":"queue","port":8080,"requestPath":"/ready"}`)
}

func TestWhatIsSetAsideFollowsItsEntry(t *testing.T) {
	t.Parallel()
	d := open(t, "testdata/group.yaml")
	const second = nics + "[1].accessConfigs"
	d.answer("network", second, "PREMIUM", second+"[0].natIP", "203.0.113.7", second, "", "do", "remove:"+nics+"[0]", second, "PREMIUM")
	d.states(nics+"[0].accessConfigs[0].natIP", "203.0.113.7", nics+"[1]", "")
}

func TestAnAutoscaledGroupDoesNotStartAtItsOldFixedSize(t *testing.T) {
	t.Parallel()
	d := open(t, "../presets/worker.yaml")
	d.answer("scale", "group.targetSize", "20", "autoscaling", "autoscaled", "autoscaling.minNumReplicas", "2", "autoscaling.maxNumReplicas", "4")
	if resolved, _ := plan.Resolve(d.plan, &plan.Facts{}); resolved.Group.GetTargetSize() != 2 {
		t.Errorf("the group starts with %d VMs", resolved.Group.GetTargetSize())
	}
	d.answer("scale", "autoscaling", "")
	d.states("group.targetSize", "20")
}

func TestTheUsualPortFollowsTheProtocol(t *testing.T) {
	t.Parallel()
	d := open(t, "../presets/web.yaml")
	d.answer("scale", "healthCheck", "HTTPS")
	d.states("healthCheck.httpsHealthCheck.port", "443")
	d.answer("scale", "healthCheck", "TCP")
	d.states("healthCheck.tcpHealthCheck.port", "443")
}
