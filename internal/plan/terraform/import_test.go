package terraform_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/terraform"
)

// state wraps resources, given as pairs of an address and its values, as terraform show -json does.
func state(resources ...string) string {
	var entries []string
	for i := 0; i < len(resources); i += 2 {
		kind, name, _ := strings.Cut(resources[i], ".")
		entries = append(entries, fmt.Sprintf(`{"address": %q, "mode": "managed", "type": %q, "name": %q, "values": %s}`, resources[i], kind, name, resources[i+1]))
	}
	return `{"format_version": "1.0", "terraform_version": "1.11.5", "values": {"root_module": {"resources": [` + strings.Join(entries, ",") + `]}}}`
}

func TestPlanIsJoinedThroughModulesAndKeys(t *testing.T) {
	result := imported(t, read(t, "testdata/plan.json"))
	front, back, books := named(t, result, "front"), named(t, result, "back"), named(t, result, "books")
	wantFields(t, front.Plan, "project", "demo-project", "location", "us-central1-a", "instance.machineType", "e2-small",
		"instance.metadata.items[0].value", "#!/bin/sh\necho ${HOME} > /tmp/front\n", "autoscaling.maxNumReplicas", "4", "group.targetSize", "")
	wantFields(t, back.Plan, "instance.machineType", "e2-medium", "autoscaling", "", "group.targetSize", "2",
		"healthCheck", "", "group.autoHealingPolicies[0].healthCheck", "projects/demo-project/global/healthChecks/shop")
	wantFields(t, books.Plan, "kind", "vm", "disks[0].name", "ledger", "instance.disks[1].source", "projects/demo-project/zones/us-central1-a/disks/ledger")

	wantNotes(t, append(front.Notes, back.Notes...))
	wantNotes(t, books.Notes, "google_compute_instance.books.description: Left out: Terraform knows this only after apply")
	wantNotes(t, result.Notes, "google_compute_health_check.shared: Several plans use it", "terraform_data.release: Drover does not manage")
}

func TestStateBuildsWhatItsPlanDoes(t *testing.T) {
	planned, applied := imported(t, read(t, "testdata/plan.json")), imported(t, read(t, "testdata/state.json"))
	for _, name := range []string{"front", "back"} {
		wantSameBuild(t, named(t, planned, name).Plan, named(t, applied, name).Plan, "instance.labels.goog-terraform-provisioned")
	}
	books := named(t, applied, "books")
	wantFields(t, books.Plan, "instance.disks[0].source", "", "instance.networkInterfaces[0].networkIP", "")
	wantNotes(t, books.Notes, "google_compute_instance.books.network_interface[0].network_ip: Left out: nothing in the file reserves")
}

func TestWhatCannotBeCarriedOverIsListedWithoutItsValue(t *testing.T) {
	const secret = "hunter2"
	result := imported(t, state(
		"google_compute_instance.db", `{"name": "db", "project": "p", "zone": "us-east1-b", "machine_type": "e2-small",
			"boot_disk": [{"disk_encryption_key_raw": "`+secret+`"}], "desired_status": "TERMINATED", "warp_drive": [{"code": "`+secret+`"}],
			"scheduling": [{"provisioning_model": "BORROWED"}]}`,
		"google_compute_instance_iam_member.night", `{"instance_name": "db", "project": "p", "zone": "us-east1-b", "role": "roles/viewer",
			"member": "group:ops@example.com", "condition": [{"expression": "false"}]}`,
		"google_compute_instance_group_manager.web", `{"name": "web", "project": "p", "zone": "us-east1-b", "version": [
			{"instance_template": "projects/p/global/instanceTemplates/next", "target_size": [{"fixed": 1}]},
			{"instance_template": "projects/p/global/instanceTemplates/main"}]}`,
		"google_compute_disk.spare", `{"name": "spare", "project": "p", "zone": "us-east1-b"}`))
	db, web := named(t, result, "db"), named(t, result, "web")
	wantNotes(t, db.Notes,
		"google_compute_instance.db.boot_disk[0].disk_encryption_key_raw: Drover stores no raw",
		"google_compute_instance.db.desired_status: Left out",
		"google_compute_instance.db.warp_drive[0].code: Left out",
		"instance.scheduling.provisioningModel: ")
	wantNotes(t, web.Notes, "google_compute_instance_group_manager.web.version[0]: Left out: a plan has one version")
	wantNotes(t, result.Notes, "google_compute_instance_iam_member.night: A plan cannot state a grant with a condition",
		"google_compute_disk.spare: It does not belong")
	wantFields(t, db.Plan, "iam", "")
	wantFields(t, web.Plan, "group.instanceTemplate", "projects/p/global/instanceTemplates/main")
	if all := fmt.Sprint(db.Notes, string(db.Plan.YAML())); strings.Contains(all, secret) {
		t.Errorf("the secret is in %s", all)
	}
}

func TestGcloudTemplateIsTheSameInYAMLAndJSON(t *testing.T) {
	asYAML, asJSON := read(t, "testdata/template.yaml"), read(t, "testdata/template.json")
	batch := named(t, imported(t, asYAML), "batch")
	wantFields(t, batch.Plan, "kind", "template", "project", "demo-project", "location", "europe-west4", "description", "Night work",
		"instance.labels.year", "2026", "instance.metadata.items[0].value", "TRUE", "instance.metadata.items[1].value", "0755",
		"instance.disks[0].initializeParams.sourceImage", "projects/debian-cloud/global/images/family/debian-12",
		"instance.scheduling.automaticRestart", "false", "instance.metadata.fingerprint", "")
	wantNotes(t, batch.Notes)
	wantSameBuild(t, batch.Plan, named(t, imported(t, asJSON), "batch").Plan)

	other := strings.NewReplacer("batch", "other")
	for _, list := range []string{"---\n" + asYAML + "---\n" + other.Replace(asYAML), "[" + asJSON + "," + other.Replace(asJSON) + "]"} {
		named(t, imported(t, list), "other")
	}
	newer := strings.Replace(asYAML, "properties:\n", "sourceInstance: vm\nproperties:\n  warpDrive: true\n", 1)
	wantNotes(t, imported(t, newer).Plans[0].Notes, "sourceInstance: Left out", "instance.warpDrive: Left out")
}

func TestFilesAsShellsSaveThemGiveTheSamePlans(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
			return encoded
		}
	}
	for _, file := range []string{"plan.json", "state.json", "template.yaml", "template.json"} {
		clean := read(t, "testdata/"+file)
		for how, save := range map[string]func(string) string{
			"by PowerShell": utf16(unicode.LittleEndian), "big-endian": utf16(unicode.BigEndian), "with CRLF": crlf,
			"with a byte-order mark": func(text string) string { return "\ufeff" + text },
			"among blank lines":      func(text string) string { return "\n\n" + text + "\n\n" },
		} {
			if got, want := summary(imported(t, save(clean))), summary(imported(t, clean)); got != want {
				t.Errorf("%s saved %s gives\n%s", file, how, got)
			}
		}
	}
}

func summary(result *terraform.Result) string {
	text := fmt.Append(nil, result.Notes)
	for _, one := range result.Plans {
		text = fmt.Append(text, one.Link, one.Notes, string(one.Plan.YAML()))
	}
	return string(text)
}

func TestOtherFilesAreRefusedWithTheWayOut(t *testing.T) {
	both, shown := []string{"terraform plan -out=tfplan", "terraform show -json tfplan > plan.json"}, read(t, "testdata/state.json")
	described, show := read(t, "testdata/template.yaml"), []string{"terraform show -json > state.json"}
	for name, c := range map[string]struct {
		file, message string
		commands      []string
	}{
		".tf":               {read(t, "testdata/shop/main.tf"), "only Terraform can evaluate", both},
		".tf, pasted":       {"  resource \"google_compute_instance\" \"a\" {\r\n    name = \"a\"\r\n  }", "only Terraform can evaluate", both},
		".tf.json":          {`{"resource": {"google_compute_instance": {}}}`, "only Terraform can evaluate", both},
		"printed plan":      {"  # a will be created\n  + resource \"google_compute_instance\" \"a\" {\n", "only Terraform can evaluate", both},
		"log of a plan":     {`{"@level":"info"}` + "\n" + `{"@level":"info"}`, "holds no settings", both},
		"binary plan":       {"PK\x03\x04\x00\xff", "binary form", both[1:]},
		"old .tfstate":      {`{"version": 3, "lineage": "x", "modules": []}`, "version 3", show},
		"encrypted":         {`{"lineage": "x", "encrypted_data": "AAAA"}`, "encrypted", show},
		"empty .tfstate":    {`{"version": 4, "lineage": "x", "resources": []}`, "state is empty", both},
		"cut .tfstate":      {`{"version": 4, "terraform_version": "1.9.0", "lineage": "x", "reso`, "not whole JSON", nil},
		"empty list":        {`{"kind": "compute#instanceTemplateList"}`, "no templates", nil},
		"a tag":             {described + "a: !Ref b", "tag", nil},
		"dense":             {emptyResources(100_000), "more entries", nil},
		"dense YAML":        {described + "a: [" + strings.Repeat("0,", 500_000) + "]", "more entries", nil},
		"one long document": {described + "a: [" + strings.Repeat("0,", 150_000) + "]", "more entries", nil},
		"dense nulls":       {"[null" + strings.Repeat(",null", 30_000) + "]", "more entries", nil},
		"deep blocks":       {strings.Repeat(`[{"a":`, 45) + `"` + strings.Repeat("x", 2<<20) + `"` + strings.Repeat("}]", 45), "more entries", nil},
		"a huge VM":         {state("google_compute_instance.a", `{"tags": ["a"`+strings.Repeat(`, "a"`, 40_000)+"]}"), "more in it than a plan can hold", nil},
		"empty state":       {`{"format_version": "1.0"}`, "state is empty", both},
		"failed plan":       {`{"format_version": "1.2", "errored": true}`, "not whole", nil},
		"newer format":      {`{"format_version": "2.0"}`, "format version", nil},
		"cut short":         {shown[:len(shown)/2], "not whole JSON", nil},
		"under a prompt":    {"$ terraform show -json\n" + shown, "line 1", nil},
		"broken YAML":       {described + "a: [", "line", nil},
		"fenced YAML":       {"```yaml\n" + described + "```", "Markdown fence", nil},
		"tabbed YAML":       {described + "a:\n\tb: c", "with a tab", nil},
		"twice":             {described + described, "a second time", nil},
		"empty":             {"\r\n", "empty", nil},
		"a VM":              {"kind: compute#instance\nname: a", "only instance templates", nil},
		"Latin-1":           {strings.Replace(described, "é", "\xe9", 1), "not UTF-8", nil},
		"too large":         {strings.Repeat(" ", terraform.MaxSize+1), "32 MiB", nil},
		"too deep":          {strings.Repeat("[", 101) + strings.Repeat("]", 101), "100 levels", nil},
		"too deep, YAML":    {described + "a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "100 levels", nil},
		"aliases":           {described + "a: &a [x]\nb: *a", "alias", nil},
		"too many":          {state(strings.Fields(strings.Repeat("a.b {} ", terraform.MaxResources+1))...), "5000 resources", nil},
	} {
		_, err := terraform.Import([]byte(c.file))
		refusal, ok := errors.AsType[*terraform.Refusal](err)
		if !ok || !strings.Contains(refusal.Message, c.message) || !slices.Equal(refusal.Commands, c.commands) {
			t.Errorf("%s: got %+v", name, refusal)
		}
	}
}

func TestPlansThatOutgrowTheirFileAreRefused(t *testing.T) {
	var unknown []string
	for i := range 5000 {
		unknown = append(unknown, fmt.Sprintf(`"warp_drive_%d": true`, i))
	}
	for name, shared := range map[string]string{
		"entries": `"tags": ["a"` + strings.Repeat(`, "a"`, 10_000) + `]`,
		"notes":   strings.Join(unknown, ","),
	} {
		resources := []string{"google_compute_instance_template.t", `{"name": "t", "project": "p", ` + shared + `}`}
		for i := range 200 {
			resources = append(resources, fmt.Sprint("google_compute_instance_group_manager.g", i),
				`{"name": "g", "project": "p", "zone": "us-east1-b", "version": [{"instance_template": "t"}]}`)
		}
		if _, err := terraform.Import([]byte(state(resources...))); err == nil || !strings.Contains(err.Error(), "own copy of its template") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALongNameIsNotRepeatedForAllThatIsBelowIt(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	_, err := terraform.Import([]byte(state("google_compute_instance.db", `{"`+long+`": [{"a": 1}`+strings.Repeat(`, {"a": 1}`, 1000)+`]}`)))
	if err == nil || !strings.Contains(err.Error(), "more in it than a plan can hold") {
		t.Errorf("got %v", err)
	}

	_, err = terraform.Import([]byte(`{"version": 4, "lineage": "x", "resources": [{"name": "` + long + `", "instances": [{"attributes": {}}]}]}`))
	if err == nil || !strings.Contains(err.Error(), "not laid out") {
		t.Errorf("got %v", err)
	}
}

func TestFindingsAboutAnImportedPlanHaveNoLine(t *testing.T) {
	findings := check.Check(imported(t, state("google_compute_instance.db", `{"name": "DB"}`)).Plans[0].Plan, nil)
	if len(findings) == 0 || slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Line != 0 }) {
		t.Errorf("got %#v", findings)
	}
}

func TestDroversOwnPlanIsLeftToItsReader(t *testing.T) {
	script := "cat > main.tf <<EOF\nterraform {\n}\nEOF\njq '.[\"format_version\"], .[\"terraform_version\"]' # compute#instanceTemplate\n"
	own := parse(t, read(t, "../../../examples/web.yaml"), "instance.metadata.items[0].value", script)
	for _, file := range [][]byte{own.YAML(), own.JSON(), bytes.Replace(own.YAML(), []byte("group:"), []byte("group: ["), 1)} {
		if _, err := terraform.Import(file); !errors.Is(err, terraform.ErrForeign) {
			t.Errorf("got %v for\n%s", err, file)
		}
	}
}

// One value of a real file is replaced by one of another type.
func TestMisshapenValueIsRefusedOrPassedOver(t *testing.T) {
	odd := rapid.SampledFrom([]any{nil, "text", 7, true, []any{nil, []any{}}, map[string]any{"a": []any{1}}})
	for _, file := range []string{"plan.json", "state.json", "template.json"} {
		text := []byte(read(t, "testdata/"+file))
		rapid.Check(t, func(t *rapid.T) {
			var document any
			_ = json.Unmarshal(text, &document)
			rapid.SampledFrom(setters(document)).Draw(t, "place")(odd.Draw(t, "value"))
			spoilt, _ := json.Marshal(document)
			result, err := terraform.Import(spoilt)
			if _, refused := errors.AsType[*terraform.Refusal](err); refused == (result != nil && err == nil) {
				t.Fatalf("got %v and %v", result, err)
			}
		})
	}
}

// setters returns a function for each value of a document, which replaces it.
func setters(v any) (all []func(any)) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(append(all, func(other any) { v[key] = other }), setters(v[key])...)
		}
	case []any:
		for i := range v {
			all = append(append(all, func(other any) { v[i] = other }), setters(v[i])...)
		}
	}
	return all
}
