package e2e

import (
	"path"
	"testing"
	"time"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

const (
	bootDisk = "instance.disks[0].initializeParams"
	dataDisk = "instance.disks[1].initializeParams"
	firstNIC = "instance.networkInterfaces[0]"
	machine  = "instance.machineType"

	keptUntilDeleted = "ON_PERMANENT_INSTANCE_DELETION"
	ticked           = "yes"
)

// startWizard opens a browser on a new draft.
func startWizard(t *testing.T, server *webtest.Server, keyboard bool, preset string) filler {
	t.Helper()
	f := filler{Page: browser.Open(t, server.URL), t: t, keyboard: keyboard}
	f.begin(preset)
	return f
}

func (f filler) begin(preset string) {
	f.t.Helper()
	f.Visit("/new")
	f.press(preset)
	f.See("What to make, and where.")
}

// apply presses the review's button, and waits for the job to succeed.
func (f filler) apply(server *webtest.Server) *job.Job {
	f.t.Helper()
	f.activate(element("#apply"), "\r")
	f.Wait(`location.pathname.startsWith("/jobs/")`)
	return server.Await(path.Base(f.Path()), job.Succeeded)
}

func TestWizardCreatesARegionalConfidentialGroup(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{Sandbox: sandbox.Options{OpDelay: 300 * time.Millisecond, BootDelay: 2 * time.Second}})
	f := filler{Page: browser.Open(t, server.URL), t: t}
	f.Visit("/new")
	f.Inspect("wizard-start")
	f.begin("Managed group")
	f.InspectVariant("wizard-basics")
	f.press("Continue")
	f.See("1 problem to fix")
	f.Inspect("wizard-basics-refused")
	f.set("name", "vault", "location", "europe-west4")

	f.next("Machine")
	f.Inspect("wizard-machine")
	f.next("Confidential computing")
	f.InspectVariant("wizard-confidential")
	f.set("instance.confidentialInstanceConfig", "SEV_SNP")
	f.Inspect("wizard-confidential-conflict")
	for f.holds("%s", element(".tone-bad .fix")) {
		f.activate(element(".tone-bad .fix"), "")
	}
	f.See("n2d-standard-2")

	f.next("Disks")
	f.press("Add a data disk")
	f.set("instance.disks[1].deviceName", "state", dataDisk+".diskSizeGb", "30", "instance.disks[1]:stateful", keptUntilDeleted)
	f.Inspect("wizard-disks")
	f.next("Network")
	f.Inspect("wizard-network")
	f.next("Identity and start-up")
	f.Inspect("wizard-identity")
	f.next("Scale and health")
	f.set("group.targetSize", "3", "healthCheck", "TCP", "healthCheck.tcpHealthCheck.port", "8200")
	f.Inspect("wizard-scale")
	f.next("Review")
	f.See("AMD SEV-SNP", "Drover will")
	f.Inspect("wizard-review")

	f.press("Create group vault")
	f.Wait(`location.pathname.startsWith("/jobs/") && document.querySelector("main .mark.tone-busy")`)
	f.holds("window.sameDocument = true")
	f.See("3 of 3")
	server.Await(path.Base(f.Path()), job.Succeeded)
	f.Wait(`window.sameDocument && !document.querySelector("main .mark.tone-busy")`)
	f.InspectVariant("wizard-created")
	f.Visit("/groups/demo-project/europe-west4/vault")
	f.Wait(`[...document.querySelectorAll("tbody tr")].filter(row => /vault-/.test(row.innerText) && /\bServing\b/.test(row.innerText)).length === 3`)
}

func TestWizardLosesNothingThatIsEnteredWhileItSaves(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Confidential control plane")
	f.activate(element("#to-disks"), "")
	f.press("Add a local SSD")

	// All of this happens before the first answer can arrive.
	f.holds(`(() => {
		tester.fill(%[1]q, "pd-ssd");
		tester.fill(%[1]q, "pd-balanced");
		tester.fill(%[2]q, "44");
		const remove = document.querySelector("[value='remove:instance.disks[1]']");
		remove.click();
		remove.click();
	})()`, bootDisk+".diskType", bootDisk+".diskSizeGb")
	f.rest()
	f.Visit(f.Path())
	if diskType, size := f.Value(bootDisk+".diskType"), f.Value(bootDisk+".diskSizeGb"); diskType != "pd-balanced" || size != "44" {
		t.Errorf("the boot disk is %s GB of %s, want the last answers", size, diskType)
	}
	f.See("Disk 2: local SSD")
}

func TestWizardSaysWhenGoogleCannotBeRead(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	if err := server.Cloud.Inject(sandbox.APIDisabled()); err != nil {
		t.Fatal(err)
	}
	f := startWizard(t, server, false, "Web tier")
	f.next("Machine")
	f.See("could not be read")
	f.InspectVariant("wizard-machine-failed")
	f.set(machine+":name", "n4-standard-2")
	f.See("n4-standard-2")
	f.activate(element("#to-review"), "")
	f.InspectVariant("wizard-review-failed")
}
