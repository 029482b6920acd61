package e2e

import (
	"net/url"
	"path"
	"testing"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/views"
	"drover/web/webtest"
)

const etcdPage = "/groups/demo-project/us-central1-a/etcd"

func etcd(image string) string {
	return webtest.Plan("etcd", image, "location", "us-central1-a", "group.targetSize", "3",
		"instance.disks[1]", "{deviceName: data, initializeParams: {diskSizeGb: 10}}",
		"group.statefulPolicy.preservedState", "{disks: {data: {autoDelete: NEVER}}, internalIPs: {nic0: {autoDelete: NEVER}}}",
		"perInstanceConfigs", "[{name: etcd-0, preservedState: {metadata: {node-id: a}}}, {name: etcd-1}, {name: etcd-2}]",
		"rollout", "{snapshot: true, soak: 1s, deadline: 4s}")
}

func TestAMemberIsSnapshottedRestoredAndItsOldDiskDeleted(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	p := browser.Open(t, s.URL)
	s.Apply(etcd("app-v1"))
	p.Visit(views.KeptURL)
	p.See("Nothing is kept")
	p.Inspect("kept-empty")

	p.Visit(etcdPage)
	p.See("Members", "nothing to restore from")
	p.Click("Take snapshots")
	p.Inspect("snapshot")
	p.Click("Snapshot group etcd")
	s.Await(path.Base(p.Path()), job.Succeeded)

	p.Visit(etcdPage)
	p.See("disk data of etcd-1")
	p.ClickOn(`[aria-label^="Restore etcd-1-data"]`)
	p.See("is detached and kept")
	p.Inspect("restore-member")
	p.Fill("confirm", "etcd")
	p.ClickOn(`form[method=post] button.danger`)
	s.Await(path.Base(p.Path()), job.Succeeded)

	p.Visit(etcdPage)
	p.See("Kept disks and addresses")
	p.InspectVariant("group-members")
	p.Visit(views.KeptURL)
	p.ClickOn(`input[name=item]`)
	p.InspectVariant("kept")
	p.Click("Give to a member")
	p.Inspect("give")
	p.Fill("Member", "etcd-7")
	if !browser.Eval[bool](p, `document.querySelector("main form[method=post] button").disabled`) {
		t.Error("the button still gives the disk to etcd-1")
	}
	p.Click("Preview")
	p.Wait(`document.querySelector("main form[method=post] button:enabled").innerText.includes("etcd-7")`)
	p.Visit(views.KeptURL)
	p.ClickOn(`input[name=item]`)
	p.Click("Delete")
	p.Inspect("discard")
	p.Fill("confirm", "etcd")
	p.Click("Delete for good")
	s.Await(path.Base(p.Path()), job.Succeeded)
	p.Visit(views.KeptURL)
	p.See("Nothing is kept")

	p.Visit(etcdPage + "/vms/etcd-2")
	p.Click("More")
	p.Inspect("member-menu")
	p.Click("Take out of the group")
	p.Click("Stop it too")
	p.See("It is stopped afterwards")
	p.Inspect("abandon")
}

func TestATickStaysWithItsDiskWhenAnotherLeavesTheList(t *testing.T) {
	t.Parallel()
	const ticked = `[...document.querySelectorAll("input[name=item]:checked")].map((tick) => tick.value).join()`
	s := webtest.Start(t, webtest.Options{})
	p := browser.Open(t, s.URL)
	s.Apply(etcd("app-v1"))
	confirm := func(address string) {
		s.Await(path.Base(s.Post(etcdPage+address, url.Values{"confirm": {"etcd"}}).Path), job.Succeeded)
	}
	confirm("/delete?vm=etcd-2")
	p.Visit(etcdPage)
	p.ClickOn(`input[name=item]`)
	confirm("/discard?item=" + browser.Eval[string](p, ticked))
	p.Wait(`document.querySelectorAll("input[name=item]").length === 1`)
	if other := browser.Eval[string](p, ticked); other != "" {
		t.Errorf("the tick has moved to %s", other)
	}
}

func TestAFailedStatefulRolloutOffersTwoWaysBack(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	p := browser.Open(t, s.URL)
	planID := s.Apply(etcd("app-v1")).PlanID
	p.Visit(views.JobURL(s.Begin(etcd("app-broken")).ID))
	p.See("Back to the old template and the data from before")
	p.InspectVariant("ways-back")
	p.Click("Back to the old template and the data from before")
	p.Inspect("revert")
	p.Fill("confirm", "etcd")
	p.ClickOn(`form[method=post] button.danger`)
	s.Await(path.Base(p.Path()), job.Succeeded)

	p.Visit(views.PlanURL(planID))
	p.See("Disks or addresses are kept")
	p.Click("Edit")
	p.See("Name: etcd-2")
	p.Visit(path.Dir(p.Path()) + "/scale")
	p.See("Member 3", "Snapshot each member first")
	p.Click("Name a member")
	p.See("Member 4")
	p.InspectVariant("wizard-members")
}
