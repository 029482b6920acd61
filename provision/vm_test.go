package provision

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind/vm"
	"drover/provision/request"
)

var anything = request.Consent{DataLoss: true, Stop: true}

// vmPlan returns a small VM with a boot disk and a data disk.
func vmPlan(edits ...string) *plan.Plan {
	return parsed(`
version: 1
kind: vm
name: app
project: demo-project
location: us-central1-a
instance:
  machineType: n2-standard-2
  disks:
    - {boot: true, autoDelete: true, initializeParams: {sourceImage: projects/demo-project/global/images/app-v1}}
    - {deviceName: data, autoDelete: true, initializeParams: {diskSizeGb: 20, diskType: pd-balanced}}
  networkInterfaces: [{network: default, subnetwork: default}]
`, edits...)
}

const dailySnapshots = `{name: daily, snapshotSchedulePolicy: {schedule: {dailySchedule: {daysInCycle: 1, startTime: "04:00"}}}}`

// fullVM has one of every resource that a VM's plan can own.
func fullVM(edits ...string) *plan.Plan {
	return edited(vmPlan("serviceAccount.accountId", "app-runner", "resourcePolicies[0]", dailySnapshots,
		"disks[0]", "{name: shared, sizeGb: 30, type: pd-balanced, resourcePolicies: [daily]}", "instance.disks[2]", "{source: shared}",
		"instanceGroup", "{namedPorts: [{name: http, port: 80}]}", "iam", `{roles/compute.osLogin: ["group:ops@example.com"]}`), edits...)
}

// standalone lists the VMs that belong to no group with their disks, and the pools, policies and accounts of these tests.
func (w *world) standalone() (links []string) {
	for _, collection := range []string{"instances", "disks", "instanceGroups"} {
		links = append(links, slices.DeleteFunc(w.listed("zones/us-central1-a/"+collection), func(link string) bool {
			return !strings.HasPrefix(plan.ShortName(link), "app") && !strings.HasPrefix(plan.ShortName(link), "shared")
		})...)
	}
	links = append(links, w.listed("regions/us-central1/resourcePolicies")...)
	account := plan.Link{Project: sandbox.Project, Collection: plan.ServiceAccounts, Name: "app-runner@demo-project.iam.gserviceaccount.com"}
	if _, err := w.outside.Identify(w.ctx, account); gcp.ClassOf(err) != gcp.NotFound {
		links = append(links, account.String())
	}
	for _, name := range w.poolNames() {
		links = append(links, poolPlan("name", name).Key().Pool().String())
	}
	return links
}

func (w *world) vm() *computepb.Instance { return must(w.outside.Instance(w.ctx, vmPlan().Key().VM())) }

func (w *world) disk(name string) *computepb.Disk {
	return must(w.outside.Disk(w.ctx, plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.Disks, Name: name}))
}

func (w *world) roles() map[string][]string {
	return vm.RolesOf(must(w.outside.Policy(w.ctx, vmPlan().Key().VM())))
}

// force applies a plan with every consent, and does not wait.
func (w *world) force(p *plan.Plan) *job.Job {
	w.t.Helper()
	j, err := w.applyChange(request.Change{Plan: p}, anything)
	if w.ok(err); j == nil {
		w.t.Fatalf("applying %s started no job", p.Name)
	}
	return j
}

// call changes something as another tool would.
func (w *world) call(method, path, body string) {
	w.t.Helper()
	recorder := httptest.NewRecorder()
	w.cloud.ServeHTTP(recorder, httptest.NewRequestWithContext(w.ctx, method, path, strings.NewReader(body)))
	w.want(recorder.Code == http.StatusOK, "%s %s: %s", method, path, recorder.Body)
}

func (w *world) editVM(method, body string) {
	w.t.Helper()
	w.call(http.MethodPost, "/compute/v1/"+vmPlan().Key().VM().String()+"/"+method, body)
	time.Sleep(time.Minute)
}

// failOnce has the operation of the first such call fail.
func (w *world) failOnce(method, pathEnd, code string) {
	w.wire.breakWith(func(call sent) fault {
		if call.method == method && strings.HasSuffix(call.path, pathEnd) && call.nth == 0 {
			w.ok(w.cloud.FailNextOperation("instances", code))
		}
		return ""
	})
}

func verbs(p *job.Preview) string {
	var all []string
	for _, step := range p.Steps {
		if step.Call != nil {
			all = append(all, string(step.Call.Verb))
		}
	}
	return strings.Join(all, " ")
}

func TestEachChangeToAVMTakesItsOwnCalls(t *testing.T) {
	const nic, data = "instance.networkInterfaces[0].", "instance.disks[1]"
	for name, c := range map[string]struct {
		from, edits []string
		verbs       string
		effect      job.Disruption
		loses       string
		holds       func(*world) bool
	}{
		"labels, metadata and tags": {
			edits: []string{"instance.labels.env", "prod", "instance.metadata.items", "[{key: a, value: b}]", "instance.tags.items", "[ssh]"},
			verbs: "setLabels setMetadata setTags", effect: job.Refresh,
			holds: func(w *world) bool {
				return w.vm().Labels["env"] == "prod" && len(w.vm().Metadata.Items)+len(w.vm().Tags.Items) == 2
			}},
		"the last label, item and tag removed": {
			from:  []string{"instance.labels.env", "prod", "instance.metadata.items", "[{key: a, value: b}]", "instance.tags.items", "[ssh]"},
			edits: []string{"instance.labels", "", "instance.metadata", "", "instance.tags", ""},
			verbs: "setLabels setMetadata setTags", effect: job.Refresh,
			holds: func(w *world) bool {
				return len(w.vm().Labels)+len(w.vm().Metadata.GetItems())+len(w.vm().Tags.GetItems()) == 0
			}},
		"description and protection": {
			edits: []string{"description", "Mine", "vm.deletionProtection", "true"}, verbs: "setDeletionProtection update", effect: job.Refresh,
			holds: func(w *world) bool { return w.vm().GetDescription() == "Mine" && w.vm().GetDeletionProtection() }},
		"a default comes to be stated": {
			edits: []string{"instance.scheduling.automaticRestart", "true", "instance.confidentialInstanceConfig.enableConfidentialCompute", "false"},
			verbs: "record", effect: job.Refresh},
		"machine type and display": {
			edits: []string{"instance.machineType", "n2-standard-4", "vm.displayDevice.enableDisplay", "true"},
			verbs: "stop update start", effect: job.Restart,
			holds: func(w *world) bool { return plan.ShortName(w.vm().GetMachineType()) == "n2-standard-4" }},
		"to Spot": {
			edits: []string{"instance.scheduling.provisioningModel", "SPOT"}, verbs: "stop setScheduling start", effect: job.Restart,
			holds: func(w *world) bool { return w.vm().Scheduling.GetPreemptible() }},
		"from Spot": {
			from: []string{"instance.scheduling.provisioningModel", "SPOT"}, edits: []string{"instance.scheduling", ""},
			verbs: "stop setScheduling start", effect: job.Restart,
			holds: func(w *world) bool { return w.vm().Scheduling.GetProvisioningModel() == "STANDARD" }},
		"a GPU": {
			from:  []string{"instance.machineType", "n1-standard-2"},
			edits: []string{"instance.guestAccelerators", "[{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]"},
			verbs: "stop setScheduling update start", effect: job.Restart, holds: func(w *world) bool { return len(w.vm().GuestAccelerators) == 1 }},
		"an account of its own": {
			edits: []string{"serviceAccount.accountId", "app-runner"}, verbs: "insert stop update start", effect: job.Restart,
			holds: func(w *world) bool { return strings.HasPrefix(w.vm().ServiceAccounts[0].GetEmail(), "app-runner@") }},
		"the account renamed": {
			from: []string{"serviceAccount.accountId", "app-runner"}, edits: []string{"serviceAccount.displayName", "Runner"},
			verbs: "patch", effect: job.Refresh},
		"an address and a range": {
			from:  []string{nic + "aliasIpRanges", "[{subnetworkRangeName: pods, ipCidrRange: /28}]"},
			edits: []string{nic + "accessConfigs", "[{}]", nic + "aliasIpRanges[0].ipCidrRange", "/27"},
			verbs: "updateNetworkInterface updateNetworkInterface addAccessConfig", effect: job.Refresh,
			holds: func(w *world) bool {
				got := w.vm().NetworkInterfaces[0]
				return len(got.AccessConfigs) == 1 && len(got.AliasIpRanges) == 1 && strings.HasSuffix(got.AliasIpRanges[0].GetIpCidrRange(), "/27")
			}},
		"another network": {
			from:  []string{nic + "accessConfigs", "[{}]"},
			edits: []string{nic + "network", "storage", nic + "subnetwork", "storage", nic + "accessConfigs", ""},
			verbs: "deleteAccessConfig stop updateNetworkInterface start", effect: job.Restart,
			holds: func(w *world) bool { return plan.ShortName(w.vm().NetworkInterfaces[0].GetSubnetwork()) == "storage" }},
		"a disk grows and gets a schedule": {
			edits: []string{"resourcePolicies[0]", dailySnapshots, data + ".initializeParams.diskSizeGb", "40", data + ".initializeParams.resourcePolicies", "[daily]"},
			verbs: "insert resize addResourcePolicies", effect: job.Refresh,
			holds: func(w *world) bool {
				return w.disk("app-1").GetSizeGb() == 40 && len(w.disk("app-1").ResourcePolicies) == 1
			}},
		"a schedule is changed": {
			from:  []string{"resourcePolicies[0]", dailySnapshots, data + ".initializeParams.resourcePolicies", "[daily]"},
			edits: []string{"resourcePolicies[0].snapshotSchedulePolicy.schedule.dailySchedule.startTime", "08:00"}, verbs: "patch", effect: job.Refresh},
		"a schedule is dropped": {
			from:  []string{"resourcePolicies[0]", dailySnapshots, data + ".initializeParams.resourcePolicies", "[daily]"},
			edits: []string{"resourcePolicies", "", data + ".initializeParams.resourcePolicies", ""}, verbs: "removeResourcePolicies delete", effect: job.Refresh},
		"a disk is added": {
			edits: []string{"instance.disks[2]", "{initializeParams: {diskSizeGb: 10}}"}, verbs: "insert attachDisk", effect: job.Refresh,
			holds: func(w *world) bool { return len(w.vm().Disks) == 3 }},
		"the first of two unnamed disks is dropped": {
			from:  []string{data + ".deviceName", "", "instance.disks[2]", "{initializeParams: {diskSizeGb: 10}}"},
			edits: []string{data, ""}, verbs: "detachDisk delete", effect: job.Refresh, loses: "Disk app-1 (20 GB)",
			holds: func(w *world) bool { return w.disk("app-2").GetSizeGb() == 10 }},
		"a disk shrinks": {
			edits: []string{data + ".initializeParams.diskSizeGb", "10"}, verbs: "detachDisk delete insert attachDisk", effect: job.Refresh,
			loses: "Disk app-1 (20 GB)", holds: func(w *world) bool { return w.disk("app-1").GetSizeGb() == 10 && len(w.vm().Disks) == 2 }},
		"a disk comes to go with the VM": {
			from: []string{data + ".autoDelete", "false"}, edits: []string{data + ".autoDelete", "true"},
			verbs: "setDiskAutoDelete", effect: job.Refresh, loses: "Disk app-1, once the VM is deleted"},
		"a stop with a local SSD": {
			from: []string{"instance.disks[2]", "{type: SCRATCH}"}, edits: []string{"instance.machineType", "n2-standard-4"},
			verbs: "stop update start", effect: job.Restart, loses: "The data on 1 local SSD of VM app"},
		"a hostname": {
			edits: []string{"vm.hostname", "app.example.internal"}, verbs: "setDiskAutoDelete setDiskAutoDelete delete insert", effect: job.Replace,
			holds: func(w *world) bool { return w.vm().GetHostname() != "" && w.vm().Disks[1].GetAutoDelete() }},
		"another image": {
			edits: []string{"instance.disks[0].initializeParams.sourceImage", "app-v2"},
			verbs: "setDiskAutoDelete setDiskAutoDelete delete delete insert", effect: job.Replace, loses: "Disk app (10 GB)",
			holds: func(w *world) bool { return plan.ShortName(w.disk("app").GetSourceImage()) == "app-v2" }},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := vmPlan(c.from...)
				after := edited(before, c.edits...)
				w.apply(before)
				w.wantNoChange(before)
				disks := map[string]uint64{"app": w.disk("app").GetId(), "app-1": w.disk("app-1").GetId()}
				p := w.preview(after)
				w.want(verbs(p) == c.verbs, "the calls are %q, want %q; findings: %v", verbs(p), c.verbs, p.Findings)
				w.want(p.Effect.Disruption == c.effect && p.Stops() == (c.effect != job.Refresh), "the effect is %+v", p.Effect)
				w.want(strings.Join(p.Loses(), "; ") == c.loses, "it loses %q, want %q", p.Loses(), c.loses)
				w.ends(w.force(after), job.Succeeded)
				w.want(w.vm().GetStatus() == "RUNNING" && (c.holds == nil || c.holds(w)), "the VM is %v", w.vm())
				for name, id := range disks {
					w.want(strings.Contains(c.loses, "Disk "+name+" (") || w.disk(name).GetId() == id, "disk %s was replaced unannounced", name)
				}
				w.want(slices.Equal(w.owned(), w.inventory()), "the ledger holds %v, the cloud %v", w.owned(), w.inventory())
				w.wantNoChange(after)
			})
		})
	}
}

func TestAStopAndALossEachNeedConsent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(vmPlan())
		w.wire.breakWith(nil)
		_, err := w.applyChange(request.Change{Plan: vmPlan("instance.machineType", "n2-standard-4")}, request.Consent{DataLoss: true})
		w.wantRefusal(err, request.StopNotAllowed, "stops VM app")
		_, err = w.applyChange(request.Change{Plan: onImage(vmPlan(), "app-v2")}, request.Consent{Stop: true})
		w.wantRefusal(err, request.Unconfirmed, "Disk app (10 GB)")
		_, err = w.submitted(request.Destroy{PlanID: w.planID(vmPlan())}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "Disk app (10 GB); Disk app-1 (20 GB)")
		w.want(len(w.wire.changes()) == 0, "it sent %v", w.wire.changes())
	})
}

func TestDeletionProtectionIsLiftedOnlyByThePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		protected := vmPlan("vm.deletionProtection", "true")
		id := w.apply(protected).PlanID
		_, err := w.submitted(request.Destroy{PlanID: id}, anything)
		w.wantRefusal(err, request.Invalid, "deletion protection")
		_, err = w.applyChange(request.Change{Plan: edited(protected, "vm.hostname", "a.example.internal")}, anything)
		w.wantRefusal(err, request.Invalid, "deletion protection")

		renamed := vmPlan("vm.hostname", "a.example.internal")
		w.ends(w.force(renamed), job.Succeeded)
		w.editVM("setDeletionProtection?deletionProtection=true", "")
		_, err = w.applyChange(request.Change{Plan: vmPlan()}, anything)
		w.wantRefusal(err, request.Invalid, "deletion protection")
	})
}

func TestAChangeKeepsWhatOthersAdded(t *testing.T) {
	inWorld(t, func(w *world) {
		const login, viewer = "roles/compute.osLogin", "roles/compute.viewer"
		before := vmPlan("instance.labels", "{env: dev, old: x}", "iam", `{`+login+`: ["user:a@example.com", "user:b@example.com"]}`)
		w.apply(before)
		after := edited(before, "instance.labels", "{env: prod}", "iam", `{`+login+`: ["user:a@example.com", "user:c@example.com"]}`)
		// The others get in between Drover's read and its write, which their fingerprint and etag then refuse.
		meddled := map[string]bool{}
		w.wire.breakWith(func(call sent) fault {
			method, path := plan.ShortName(call.path), "zones/us-central1-a/instances/app/"
			if !meddled[method] && method == "setLabels" {
				labels, _ := json.Marshal(map[string]string{"env": "dev", "old": "x", "cost": "7"})
				w.ok(w.cloud.Do(http.MethodPost, path+method, `{"labels":`+string(labels)+`,"labelFingerprint":"`+w.vm().GetLabelFingerprint()+`"}`))
			} else if !meddled[method] && method == "setIamPolicy" {
				w.call(http.MethodPost, "/compute/v1/projects/demo-project/"+path+method, `{"policy":{"bindings":[{"role":"`+viewer+`","members":["user:x@example.com"]},
					{"role":"`+login+`","members":["user:a@example.com","user:b@example.com"]}]}}`)
			}
			meddled[method] = true
			return ""
		})
		w.apply(after)
		labels, roles := w.vm().Labels, w.roles()
		w.want(len(labels) == 2 && labels["env"] == "prod" && labels["cost"] == "7", "the labels are %v", labels)
		w.want(slices.Equal(roles[login], []string{"user:a@example.com", "user:c@example.com"}) && len(roles[viewer]) == 1, "the roles are %v", roles)
		w.want(len(w.wire.changes()) == 4, "each call should be refused once: %v", w.wire.changes())
	})
}

func TestAVMIsStartedAgainWhenItsChangeFailsOrIsCancelled(t *testing.T) {
	larger := vmPlan("instance.machineType", "n2-standard-4")
	stopping := func(j *job.Job) bool { return j.Steps[0].State == job.StepRunning }
	t.Run("failed", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.apply(vmPlan())
			w.failOnce(http.MethodPut, "instances/NAME", "QUOTA_EXCEEDED")
			w.ends(w.force(larger), job.Failed, "machineType", "QUOTA_EXCEEDED")
			w.want(w.vm().GetStatus() == "RUNNING", "the VM is %s", w.vm().GetStatus())
		})
	})
	t.Run("cancelled", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.apply(vmPlan())
			j := w.until(w.force(larger), stopping)
			w.command(j, job.Cancel)
			w.ends(j, job.Cancelled)
			w.want(w.vm().GetStatus() == "RUNNING" && plan.ShortName(w.vm().GetMachineType()) == "n2-standard-2", "the VM is %v", w.vm())
		})
	})
	t.Run("by the next apply, if the start failed", func(t *testing.T) {
		inWorld(t, func(w *world) {
			w.apply(vmPlan())
			w.failOnce(http.MethodPost, "/start", "ZONE_RESOURCE_POOL_EXHAUSTED")
			w.ends(w.force(larger), job.Failed, "Start VM app")
			w.apply(larger)
			w.want(w.vm().GetStatus() == "RUNNING", "the VM is %s", w.vm().GetStatus())
		})
	})
}

func TestAStoppedVMStaysStopped(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(vmPlan())
		w.editVM("stop", "")
		w.wantNoChange(vmPlan())
		w.apply(vmPlan("instance.machineType", "n2-standard-4"))
		w.want(vm.Stopped(w.vm()) && plan.ShortName(w.vm().GetMachineType()) == "n2-standard-4", "the VM is %v", w.vm())
	})
}

func TestAFailedReplacementKeepsTheDisksForTheNextTry(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(fullVM())
		boot, renamed := w.disk("app").GetId(), fullVM("vm.hostname", "a.example.internal")
		w.failOnce(http.MethodPost, "/instances", "ZONE_RESOURCE_POOL_EXHAUSTED")
		j := w.ends(w.force(renamed), job.Failed, "Create VM app", "disk app-1")
		w.ends(must(w.submitted(request.Retry{JobID: j.ID}, request.Consent{})), job.Succeeded)
		group := must(w.outside.InstanceGroup(w.ctx, vmPlan().Key().VM().In(plan.InstanceGroups)))
		w.want(w.disk("app").GetId() == boot && len(w.roles()) == 1 && group.GetSize() == 1, "the VM came back as %v", w.vm())
	})
}

func TestADiskThatOutlivesItsVMIsKeptAndAttachedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		p := vmPlan("instance.disks[1].autoDelete", "false")
		id, kept := w.apply(p).PlanID, w.disk("app-1").GetId()
		preview := must(w.Preview(w.ctx, owner, request.Destroy{PlanID: id}))
		w.want(slices.Equal(preview.Loses(), []string{"Disk app (10 GB)"}) && len(preview.Keeps) == 1, "it loses %v and keeps %v", preview.Loses(), preview.Keeps)
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, anything)), job.Succeeded)
		w.apply(p)
		w.want(w.disk("app-1").GetId() == kept && len(w.disk("app-1").Users) == 1, "the disk is %v", w.disk("app-1"))
	})
}

func TestAnotherOwnersDiskIsNotTakenByName(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/disks", `{"name": "app", "sizeGb": "10"}`))
		_, err := w.applyChange(request.Change{Plan: vmPlan()}, anything)
		w.wantRefusal(err, request.Invalid, "disk app exists")
	})
}

func TestANewAccountComesWithTheCommandThatGivesItRoles(t *testing.T) {
	inWorld(t, func(w *world) {
		w.want(slices.ContainsFunc(w.preview(fullVM()).Findings, func(f plan.Finding) bool {
			return f.Severity == plan.Warning && strings.Contains(f.Message, "add-iam-policy-binding demo-project --member serviceAccount:app-runner@")
		}), "no warning among %v", w.preview(fullVM()).Findings)
	})
}

func TestATemplatePlanKeepsEveryTemplateUntilItIsDestroyed(t *testing.T) {
	inWorld(t, func(w *world) {
		var id string
		for size := range 12 {
			p := templatePlan("instance.labels.size", strings.Repeat("x", size+1))
			link := w.preview(p).Template
			id = w.apply(p).PlanID
			w.want(slices.Contains(w.inventory(), link.String()) && len(w.inventory()) == size+1, "%s is not among %v", link, w.inventory())
		}
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func templatePlan(edits ...string) *plan.Plan {
	return edited(vmPlan("kind", "template"), edits...)
}

// changing is the trial of a change that is given every consent.
func changing(before, after *plan.Plan, holds func(*world) bool) trial {
	return trial{
		start: func(w *world) *job.Job {
			w.apply(before)
			return w.force(after)
		},
		ends: job.Succeeded,
		verify: func(w *world) {
			w.want(holds(w), "the change is not in place")
			w.wantNoChange(after)
		},
	}
}

func TestTemplateCreationSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(templatePlan("templateScope", "regional")))
}

func TestTemplateChangeSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(templatePlan(), onImage(templatePlan(), "app-v2")))
}

func TestTemplateDestructionSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, destroying(templatePlan()))
}

func TestVMCreationSurvivesEveryFault(t *testing.T) {
	tr := applying(fullVM())
	tr.verify = func(w *world) {
		w.want(len(w.roles()) == 1 && len(w.vm().Disks) == 3, "the VM is %v", w.vm())
		w.wantNoChange(fullVM())
	}
	breakEverywhere(t, tr)
}

func TestVMChangeSurvivesEveryFault(t *testing.T) {
	after := vmPlan("instance.machineType", "n2-standard-4", "instance.labels.env", "prod", "instance.disks[1].initializeParams.diskType", "pd-ssd")
	breakEverywhere(t, changing(vmPlan(), after, func(w *world) bool {
		vm := w.vm()
		return vm.GetStatus() == "RUNNING" && plan.ShortName(vm.GetMachineType()) == "n2-standard-4" && len(vm.Labels) == 1 &&
			len(vm.Disks) == 2 && plan.ShortName(w.disk("app-1").GetType()) == "pd-ssd"
	}))
}

func TestVMReplacementSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, changing(vmPlan(), onImage(vmPlan(), "app-v2"), func(w *world) bool {
		boot, data := w.disk("app"), w.disk("app-1")
		return plan.ShortName(boot.GetSourceImage()) == "app-v2" && data.GetCreationTimestamp() < boot.GetCreationTimestamp() && len(data.Users) == 1
	}))
}

func TestVMDestructionSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, destroying(fullVM()))
}
