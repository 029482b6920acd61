package fleet_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/sandbox"
)

// wantProblem checks that the group's trouble includes one problem of a kind, which says all the given things.
func (w *world) wantProblem(group *fleet.Group, kind fleet.Kind, says ...string) fleet.Problem {
	w.Helper()
	found := slices.DeleteFunc(slices.Clone(group.Trouble), func(p fleet.Problem) bool { return p.Kind != kind })
	if len(found) != 1 || group.State != fleet.Troubled {
		w.Fatalf("the group is %s with %v, want one %s", group.State, group.Trouble, kind)
	}
	for _, words := range says {
		if text := found[0].String() + " " + found[0].Command; !strings.Contains(text, words) {
			w.Errorf("the diagnosis lacks %q: %s", words, text)
		}
	}
	return found[0]
}

func (w *world) wantNoTrouble(group *fleet.Group) {
	w.Helper()
	if len(group.Trouble) > 0 {
		w.Fatalf("the group is in trouble: %v", group.Trouble)
	}
}

func TestAFaultThatStopsCreationIsExplainedUntilItIsOver(t *testing.T) {
	for _, test := range []struct {
		fault sandbox.Fault
		kind  fleet.Kind
		says  []string
	}{
		{sandbox.StockOut("us-central1-a", "e2"), fleet.StockOut,
			[]string{"ZONE_RESOURCE_POOL_EXHAUSTED", "e2-small VMs in us-central1-a", "offers e2-small: us-central1-b, us-central1-c, us-central1-f"}},
		{sandbox.SubnetFull("us-central1", "default"), fleet.SubnetFull,
			[]string{"IP_SPACE_EXHAUSTED", "expand-ip-range default --region us-central1"}},
		{sandbox.MissingAgentPermission("compute.images.useReadOnly"), fleet.Permission,
			[]string{"compute.images.useReadOnly on projects/demo-project/global/images/app-v1", "roles/compute.imageUser", "@cloudservices"}},
		{sandbox.OrgPolicy("compute.requireShieldedVm"), fleet.Policy,
			[]string{"CONDITION_NOT_MET", "constraints/compute.requireShieldedVm", "org-policies describe compute.requireShieldedVm "}},
	} {
		t.Run(string(test.kind), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.add(sandbox.GroupSpec{Size: 1})
				w.must(w.cloud.Inject(test.fault))
				w.resize("4")
				pass(time.Minute)
				group := w.look(web)
				if problem := w.wantProblem(group, test.kind, test.says...); len(group.Trouble) != 1 || len(problem.VMs) != 3 || problem.First.IsZero() {
					w.Errorf("got %+v, want one dated problem for three VMs", group.Trouble)
				}

				w.must(w.cloud.Lift(test.fault))
				pass(time.Minute)
				if group = w.look(web); len(group.Errors) == 0 {
					w.Fatal("Google should still list the old errors")
				}
				w.wantNoTrouble(group)

				w.resize("6")
				pass(2 * time.Second)
				w.wantNoTrouble(w.look(web))
			})
		})
	}
}

func TestQuotaNamesItsMetricAndLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, MachineType: "n2-standard-4"})
		w.must(w.cloud.SetQuota("us-central1", "N2_CPUS", 8))
		w.resize("3")
		pass(time.Minute)
		w.wantProblem(w.look(web), fleet.Quota, "QUOTA_EXCEEDED", "N2_CPUS quota, whose limit is 8 in us-central1")
	})
}

func TestADeletedImageIsNamed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1})
		w.must(w.cloud.DeleteImage("app-v1"))
		w.resize("2")
		pass(time.Minute)
		w.wantProblem(w.look(web), fleet.MissingImage, "app-v1 in demo-project")
	})
}

func TestADiskHeldElsewhereNamesItsHolder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Stateful: true})
		vm := w.look(web).VMs[0]
		source := vm.GetPreservedStateFromPolicy().GetDisks()["state"].GetSource()
		disk := source[strings.LastIndex(source, "/")+1:]
		w.must(w.cloud.Inject(sandbox.DiskHeld(disk)))
		w.must(w.cloud.Do(http.MethodPost, webPath+"/recreateInstances", `{"instances": ["`+vm.Link.String()+`"]}`))
		pass(time.Minute)
		w.wantProblem(w.look(web), fleet.DiskHeld, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "detach-disk", "--disk "+disk)
	})
}

func TestAConfidentialStockOutMayBeAnUnsupportedZone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.must(w.cloud.Do(http.MethodPost, "global/instanceTemplates", `{"name": "snp", "properties": {
			"machineType": "n2d-standard-2", "minCpuPlatform": "AMD Milan", "scheduling": {"onHostMaintenance": "TERMINATE"},
			"confidentialInstanceConfig": {"confidentialInstanceType": "SEV_SNP"},
			"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/constellation"}}],
			"networkInterfaces": [{"network": "global/networks/default"}]}}`))
		w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-f/instanceGroupManagers",
			`{"name": "vault", "targetSize": 1, "instanceTemplate": "global/instanceTemplates/snp"}`))
		pass(time.Minute)
		w.wantProblem(w.look(groupIn("us-central1-f", "vault")), fleet.UnsupportedZone,
			"ZONE_RESOURCE_POOL_EXHAUSTED", "does not offer SEV-SNP", "offers it: us-central1-a")
	})
}

func TestPreemptionIsTroubleWhileAVMIsDownOrKeepsLosingItsPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Spot: true})
		name := w.look(web).VMs[0].Link.Name
		w.must(w.cloud.Preempt(name))
		pass(6 * time.Second)
		w.wantProblem(w.look(web), fleet.Preempted)
		pass(2 * time.Minute)
		w.wantNoTrouble(w.look(web))

		w.must(w.cloud.Preempt(name))
		pass(2 * time.Minute)
		group := w.look(web)
		w.wantProblem(group, fleet.Preempted)
		if len(group.Trouble) != 1 {
			w.Errorf("repairs after preemptions are no autohealing loop: %v", group.Trouble)
		}
		pass(30 * time.Minute)
		w.wantNoTrouble(w.look(web))
	})
}

func TestAnAutohealingLoopIsSeenAtFirstSight(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Autohealing: true, Image: "app-flaky"})
		w.wantProblem(w.look(web), fleet.RepairLoop, "initial delay of 300 s")
	})
}

func TestOneRepairIsNoLoop(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Autohealing: true})
		w.must(w.cloud.SetHealth(w.look(web).VMs[0].Link.Name, false))
		pass(2 * time.Minute)
		group := w.look(web)
		w.wantNoTrouble(group)
		if len(group.Incidents) != 1 {
			w.Errorf("incidents = %v, want the one repair", group.Incidents)
		}
	})
}

func TestAHealthCheckThatNeverPassesIsTroubleOnceTheInitialDelayIsOver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Autohealing: true, Image: "app-broken", Age: time.Minute})
		w.wantNoTrouble(w.look(web))
		pass(5 * time.Minute)
		if problem := w.wantProblem(w.look(web), fleet.Unhealthy, "web (HTTP, port 80)", "serial console"); problem.Command != "" {
			w.Errorf("the firewall is open, yet the diagnosis says %s", problem.Command)
		}
	})
}

func TestAFirewallThatKeepsProbesOutComesWithItsRule(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Autohealing: true, Network: "storage", Age: time.Minute})
		w.wantProblem(w.look(web), fleet.Unhealthy, "TIMEOUT", "--network storage --allow tcp:80 --source-ranges 35.191.0.0/16,130.211.0.0/22")
	})
}

func TestAVMThatIsLeftStoppedIsTrouble(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.Do(http.MethodPatch, webPath, `{"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}}`))
		w.must(w.cloud.Preempt(w.look(web).VMs[0].Link.Name))
		pass(time.Minute)
		w.wantProblem(w.look(web), fleet.Stalled, "do nothing")
	})
}

func TestAJobSeesOnlyErrorsFromItsOwnTime(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Name: "gpu", Location: "us-central1-f", MachineType: "a2-highgpu-1g", Size: 1})
		pass(time.Second)
		group, err := w.Read(w.Context(), groupIn("us-central1-f", "gpu"), time.Now())
		w.must(err)
		problems := group.Problems(time.Now())
		if len(problems) != 1 || !problems[0].First.IsZero() {
			w.Errorf("got %+v, want the VM's last attempt and none of the listed errors", problems)
		}
	})
}

func (w *world) addTemplate(name, machine, more string) {
	w.must(w.cloud.Do(http.MethodPost, "global/instanceTemplates", `{"name": "`+name+`", "properties": {"machineType": "`+machine+`", `+more+`
		"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/app-v1"}}],
		"networkInterfaces": [{"network": "global/networks/default"}]}}`))
}

func TestTheCureOfAStockOutIsNotBlamedForIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, MachineType: "n2-standard-2"})
		w.must(w.cloud.Inject(sandbox.StockOut("us-central1-a", "n2")))
		w.resize("3")
		pass(time.Minute)
		stuck := w.wantProblem(w.look(web), fleet.StockOut, "n2-standard-2 VMs").VMs
		w.addTemplate("cure", "e2-small", `"scheduling": {"provisioningModel": "SPOT"},`)
		w.must(w.cloud.Do(http.MethodPost, webPath+"/setInstanceTemplate", `{"instanceTemplate": "global/instanceTemplates/cure"}`))
		w.must(w.cloud.Do(http.MethodPost, webPath+"/applyUpdatesToInstances", `{"instances": ["`+stuck[0].String()+`"]}`))
		w.resize("4")
		for range 40 {
			pass(2 * time.Second)
			problem := w.wantProblem(w.look(web), fleet.StockOut, "room for n2-standard-2 VMs", "offers n2-standard-2:", "VMs of the template web,")
			if !slices.Equal(problem.VMs, stuck[1:]) {
				w.Fatalf("it names %v, want %v", problem.VMs, stuck[1:])
			}
		}
	})
}

func TestTheRepairsThatAFirewallCausesAreNotCalledALoop(t *testing.T) {
	for _, size := range []int{1, 3} {
		inWorld(t, func(w *world) {
			w.add(sandbox.GroupSpec{Size: size, Autohealing: true, Network: "storage"})
			for range 100 {
				if g := w.look(web); heading(g) != "The firewall keeps the health check out" || len(g.Trouble) > 1 {
					w.Fatalf("a group of %d has %v", size, g.Trouble)
				}
				pass(7 * time.Second)
			}
		})
	}
}

func TestARepairThatLeavesNoVMServingIsTroubleDespiteTheInitialDelay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Autohealing: true})
		w.setHealth(false, w.vmNames("web")...)
		pass(15 * time.Second)
		w.wantProblem(w.look(web), fleet.Unhealthy, "Autohealing has recreated")
		pass(time.Minute)
		w.wantNoTrouble(w.look(web))
	})
}

func TestAServiceAgentWithoutTheSharedSubnetIsGrantedItInTheHost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Network: "shared"})
		w.must(w.cloud.Inject(sandbox.MissingAgentPermission("compute.subnetworks.use")))
		w.resize("2")
		pass(time.Minute)
		w.wantProblem(w.look(web), fleet.Permission, "on projects/demo-host/regions/us-central1/subnetworks/shared",
			"add-iam-policy-binding demo-host --role roles/compute.networkUser", "describe demo-project ")
	})
}

func TestTheHostsFirewallIsBlamedOnlyIfItCanBeRead(t *testing.T) {
	for says, readable := range map[string]bool{"--project demo-host": true, "unknown, since Drover could not read the rules of demo-host": false} {
		t.Run(says, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.must(w.cloud.Inject(sandbox.NoHealthCheckFirewall()))
				if !readable {
					w.must(w.cloud.Inject(sandbox.MissingHostPermission("compute.firewalls.list")))
				}
				w.add(sandbox.GroupSpec{Size: 1, Network: "shared", Autohealing: true, Age: time.Minute})
				pass(20 * time.Minute)
				kind := fleet.RepairLoop
				if readable {
					kind = fleet.Unhealthy
				}
				w.wantProblem(w.look(web), kind, says)
			})
		})
	}
}
