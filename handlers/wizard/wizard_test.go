package wizard_test

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views/wizard/formtest"
	"drover/web"
	"drover/web/webtest"
)

const (
	ok      = http.StatusOK
	refused = http.StatusUnprocessableEntity
)

func start(t testing.TB) *webtest.Server { return webtest.Start(t, webtest.Options{}) }

func TestEveryStartingPointCanBeCreatedAsItIs(t *testing.T) {
	t.Parallel()
	server := start(t)
	for _, button := range open(t, server, server.Get("/new")).Buttons {
		if button.Name != "preset" {
			continue
		}
		b := begin(t, server, button.Value).send("name", "from-"+button.Value)
		if b.Values.Has("cluster") {
			b = b.send("cluster", b.Options["cluster"][1])
		}
		for !strings.HasSuffix(b.Path, "/review") {
			next := b.Buttons[slices.IndexFunc(b.Buttons, func(b formtest.Button) bool { return b.Name == "next" })]
			b = b.send(next.Name, next.Value).want(ok)
		}
		if strings.Contains(b.Text, "warning") {
			t.Errorf("%s starts with a warning: %s", button.Value, b.Text)
		}
		server.Await(path.Base(b.press("Create").at("/jobs/").Path), job.Succeeded)
	}
	if drafts, err := server.Service.Drafts(t.Context(), access.Owner); err != nil || len(drafts) > 0 {
		t.Errorf("%d drafts are left, error %v", len(drafts), err)
	}
}

func TestADraftSurvivesARestartAndOpensWhereItWasLeft(t *testing.T) {
	t.Parallel()
	server := start(t)
	b := begin(t, server, "group").press("Continue", "name", "kept").at("/machine").send("instance.machineType", "e2-small")
	server.Restart()
	if b = b.visit("").at("/machine"); b.Values.Get("instance.machineType") != "e2-small" {
		t.Errorf("the machine is %q", b.Values.Get("instance.machineType"))
	}
	b.want(ok, "New group kept")
}

func TestAnEmptyFieldIsAnErrorOnlyOnceItsStepIsSubmitted(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "group")
	if strings.Contains(b.Text, "Give the plan a name") {
		t.Error("a fresh step shows an error")
	}
	b = b.press("Continue").want(refused, "Error: Basics", "1 problem to fix", "Give the plan a name")
	b.send("go", "disks").at("/disks").want(ok, "1 problem on other steps")
}

func TestAConflictChangesNothingUntilItsFixIsPressed(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "group").press("Continue", "name", "sealed").visit("confidential").want(ok, "Does not fit")
	b = b.send("instance.confidentialInstanceConfig", "SEV_SNP").states("instance.machineType", "e2-standard-2")
	if strings.Contains(b.Text, "on other steps") {
		t.Error("the conflict is not shown at the option that causes it")
	}
	b = b.press("Use n2d-standard-2").states("instance.machineType", "n2d-standard-2")
	b.visit("machine").want(ok, "Automatic: AMD Milan", "Automatic: Stop the VM").states("instance.minCpuPlatform", "")
}

func TestTheMachineTableSearchesFiltersAndSorts(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "group").visit("machine")
	rows := func(b *tab) []string { return b.Options["instance.machineType"][1:] } // The first is the chosen one.
	found := b.send("search", "N2D standard", "vcpus", "64", "confidential", "SEV_SNP")
	if want := []string{"n2d-standard-64", "n2d-standard-80", "n2d-standard-96", "n2d-standard-128", "n2d-standard-224"}; !slices.Equal(rows(found), want) {
		t.Errorf("found %v, want %v", rows(found), want)
	}
	if first := rows(found.press("Memory").press("Memory"))[0]; first != "n2d-standard-224" {
		t.Errorf("the most memory is in %s", first)
	}
	arm := b.send("architecture", "ARM64").want(ok, "1 to 10 of", "Does not fit")
	arm.press("Next").want(ok, "11 to 20 of").send("gpu", "added").want(ok, "Found 0 machine types").states("instance.machineType", "e2-standard-2")
}

func TestChoicesComeFromTheProjectAndCanBeTypedWhenItCannotBeRead(t *testing.T) {
	t.Parallel()
	const network = "instance.networkInterfaces[0].network"
	if got := begin(t, start(t), "group").visit("network").Options[network]; !slices.Contains(got, "storage") {
		t.Errorf("the networks are %q", got)
	}
	server := start(t)
	if err := server.Cloud.Inject(sandbox.APIDisabled()); err != nil {
		t.Fatal(err)
	}
	b := begin(t, server, "web").visit("machine").want(ok, "could not be read").visit("network").want(ok, "could not be read")
	b = b.send(network, "(other)", "other:"+network, "core").states(network, "core")
	b.visit("review").want(ok, "gcloud services enable")
}

func TestUsableSharedSubnetsAreOffered(t *testing.T) {
	t.Parallel()
	const field, shared = "instance.networkInterfaces[0].subnetwork", "projects/demo-host/regions/us-central1/subnetworks/shared"
	b := begin(t, start(t), "web").visit("network")
	if got := b.Options[field]; !slices.Contains(got, shared) || slices.Contains(got, shared+"-proxies") {
		t.Fatalf("the subnets are %q", got)
	}
	b.send(field, shared).states(field, shared).press("Continue").want(ok)
}

func TestANameThatIsTakenIsCaughtOnTheFirstStep(t *testing.T) {
	t.Parallel()
	server := start(t)
	server.Save(webtest.Plan("worker", "app-v1"))
	begin(t, server, "worker").press("Continue").want(refused, "already a plan called worker")
}

func TestYAMLAtTheReview(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "web").visit("review")
	yaml := b.Values.Get("yaml")

	broken := strings.Replace(yaml, "machineType", "machineTyp", 1)
	if got := b.press("Create", "yaml", broken).want(refused, "Line 7", "machineType").Values.Get("yaml"); got != broken {
		t.Errorf("the editor lost what was typed: %s", got)
	}

	extra := strings.Replace(yaml, "instance:", "instance:\r\n  keyRevocationActionType: STOP", 1)
	b = b.press("Create", "yaml", extra).at("/review").want(ok, "press the button again")
	b = b.visit("machine?return").press("Back to the review", "instance.machineType", "e2-small").at("/review")
	b.states("instance.keyRevocationActionType", "STOP", "instance.machineType", "e2-small")

	b.visit("scale").send("rollout.soak", "2m")
	b.send("yaml", extra).want(refused, "changed elsewhere").states("rollout.soak", "2m").press("Replace those changes").want(ok).states("rollout.soak", "")
}

func TestAFindingInTheYAMLLeadsToItsLineInTheEditor(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "web").visit("review")
	b = b.send("yaml", strings.Replace(b.Values.Get("yaml"), "machineType", "machineTyp", 1)).want(refused, "Line 7")
	link := regexp.MustCompile(`href="#([^"]+)" data-line="7"`).FindStringSubmatch(b.Body)
	if link == nil || !slices.Contains(b.IDs, link[1]) {
		t.Errorf("the link %q leads to nothing on the page", link)
	}
}

func TestEditingKeepsThePlansKeyAndShowsTheChange(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Apply(webtest.Plan("api", "app-v1")).PlanID
	b := edit(t, server, id).at("/review").want(ok, "Nothing to do")
	b.visit("basics").send("name", "other", "was:name", "x").states("name", "api")
	b.send("yaml", strings.Replace(b.Values.Get("yaml"), "name: api", "name: other", 1)).want(refused, "duplicate the plan").press("Discard this YAML")
	b = b.visit("scale").press("Review", "group.targetSize", "3").want(ok, "What changes", "group.targetSize")
	server.Await(path.Base(b.send("do", "apply").at("/jobs/").Path), job.Succeeded)
}

func TestADraftOfAnOlderRevisionReplacesANewerOneOnlyIfAsked(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Save(webtest.Plan("api", "app-v1"))
	b := edit(t, server, id).visit("scale").press("Review", "group.targetSize", "5")
	server.Save(webtest.Plan("api", "app-v2"))
	b = b.press("Save plan").want(refused, "Revision 2 is now the newest")
	b.press("Replace revision 2").press("Save plan").at("/plans/" + id)
	if saved, err := server.Service.Revision(t.Context(), access.Owner, id, 3); err != nil || saved.Stated.Get("group.targetSize") != "5" {
		t.Errorf("revision 3 is %v, error %v", saved, err)
	}
}

func TestAChangeThatNeedsANewPoolReplacesIt(t *testing.T) {
	t.Parallel()
	server := start(t)
	created := begin(t, server, "nodepool").send("name", "batch", "cluster", "us-central1-a/demo").visit("review").press("Create")
	id := server.Await(path.Base(created.at("/jobs/").Path), job.Succeeded).PlanID
	b := edit(t, server, id).visit("machine").send("nodePool.config.spot", "yes").visit("review")
	b = b.want(ok, "A second node pool takes over", "GKE cannot change a pool", "gke-nodepool=batch")
	if made := server.Await(path.Base(b.send("do", "apply").at("/jobs/").Path), job.Succeeded); made.PlanID != id || made.Promotion() == nil {
		t.Errorf("the job %q is no replacement of the first pool", made.Title)
	}
}

func TestAnExistingAccountNeedsItsEmail(t *testing.T) {
	t.Parallel()
	server := start(t)
	for _, preset := range []string{"worker", "nodepool"} {
		begin(t, server, preset).visit("identity").send("account", "named").want(ok).press("Continue").want(refused, "Account email: ")
	}
}

func TestADuplicateHasNamesOfItsOwn(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Save(webtest.Plan("api-a", "app-v1", "group.baseInstanceName", "api-a"))
	duplicate := func(zone string) *tab {
		return open(t, server, server.Post("/plans/"+id+"/duplicate", url.Values{"zone": {zone}}))
	}
	duplicate("").at("/basics").states("name", "api-a-copy", "location", "us-central1-a")
	duplicate("us-central1-c").states("name", "api-c", "group.baseInstanceName", "api-c", "location", "us-central1-c")
	duplicate("us-central1").want(http.StatusBadRequest, "is not a zone")
}

func TestADuplicateOfAVMSharesNoDiskOrScheduleWithIt(t *testing.T) {
	t.Parallel()
	const boot = "instance.disks[0].initializeParams"
	server := start(t)
	id := server.Save(webtest.VM("ledger", "app-v1",
		"resourcePolicies[0]", `{"name": "daily", "snapshotSchedulePolicy": {"schedule": {"dailySchedule": {"daysInCycle": 1, "startTime": "04:00"}}}}`,
		boot+".resourcePolicies[0]", "projects/demo-project/regions/us-central1/resourcePolicies/daily",
		boot+".diskName", "ledger-root"))
	open(t, server, server.Post("/plans/"+id+"/duplicate", nil)).
		states(boot+".diskName", "ledger-root-copy", "resourcePolicies[0].name", "daily-copy", boot+".resourcePolicies[0]", "daily-copy")
}

func TestOnlyAPlanThatMayBeCopiedIsOfferedAsAStart(t *testing.T) {
	t.Parallel()
	provider := webtest.StartProvider(t)
	server := webtest.Start(t, webtest.Options{Configure: func(config *web.Config) {
		provider.Configure(config)
		config.Projects = append(config.Projects, "other-project")
	}})
	id := server.Save(webtest.Plan("api", "app-v1"))
	server.Grant("ann@example.com", "other-project", access.Operator)
	for role, want := range map[access.Role]bool{access.Viewer: false, access.Operator: true} {
		server.Grant("ann@example.com", sandbox.Project, role)
		b := open(t, server, server.SignIn("ann@example.com").Get("/new")).want(ok)
		if offered := strings.Contains(b.Body, "/plans/"+id+"/duplicate"); offered != want {
			t.Errorf("a copy is offered to the project's %s: %v, want %v", role, offered, want)
		}
	}
}

func TestAddressesThatNameNothing(t *testing.T) {
	t.Parallel()
	server := start(t)
	open(t, server, server.Post("/new", url.Values{"preset": {"../wizard"}})).want(http.StatusNotFound)
	open(t, server, server.Post("/plans/none/draft", nil)).want(http.StatusNotFound)
	b := begin(t, server, "template")
	b.visit("scale").at("/basics")
	b.send("fix", "{").want(http.StatusBadRequest)
}

// BenchmarkStep times a whole request over loopback with warm look-ups: reading the draft, checking it, trying each
// option that is drawn, and rendering. Run it with -benchtime 50x: the review reads Google afresh, so a longer run
// times the wait for the project's budget of calls.
func BenchmarkStep(b *testing.B) {
	server := start(b)
	draft := begin(b, server, "control-plane")
	for _, step := range []string{"basics", "machine", "confidential", "disks", "network", "identity", "scale", "review"} {
		address := draft.visit(step).want(ok).at(step).Path
		b.Run(step, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				server.Get(address)
			}
		})
	}
}

// BenchmarkLargePlan draws the two longest pages of plans with many disks and metadata entries.
func BenchmarkLargePlan(b *testing.B) {
	server := start(b)
	for _, n := range []int{100, 1000} {
		draft := begin(b, server, "worker").visit("review")
		p := draft.plan()
		p.Instance.Metadata = &computepb.Metadata{}
		for i := range n {
			name := new("entry-" + strconv.Itoa(i))
			p.Instance.Metadata.Items = append(p.Instance.Metadata.Items, &computepb.Items{Key: name, Value: name})
			p.Instance.Disks = append(p.Instance.Disks, &computepb.AttachedDisk{DeviceName: name, InitializeParams: &computepb.AttachedDiskInitializeParams{DiskSizeGb: new(int64(10))}})
		}
		draft.send("yaml", string(p.YAML())).want(ok)
		for _, step := range []string{"disks", "review"} {
			b.Run(step+"/"+strconv.Itoa(n), func(b *testing.B) {
				for b.Loop() {
					server.Get("/drafts/" + draft.draftID() + "/" + step)
				}
			})
		}
	}
}
