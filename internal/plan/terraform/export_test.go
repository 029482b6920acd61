package terraform_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"pgregory.net/rapid"

	"drover/internal/plan"
	"drover/internal/plan/terraform"
)

func export(stated *plan.Plan, standing terraform.Standing) terraform.File {
	resolved, _ := plan.Resolve(stated, nil)
	return terraform.Export(resolved, standing)
}

// evaluated has HCL read an export, and returns its resources as a state. Each resource's link is its name, and a
// reference to anything but an earlier resource fails.
func evaluated(t rapid.TB, file terraform.File) string {
	t.Helper()
	parsed, problems := hclsyntax.ParseConfig([]byte(file.Text), file.Name, hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatalf("%v in\n%s", problems, file.Text)
	}
	scope, byType := &hcl.EvalContext{Variables: map[string]cty.Value{}}, map[string]map[string]cty.Value{}
	var resources []string
	for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "resource" {
			continue
		}
		kind, label, values := block.Labels[0], block.Labels[1], valuesOf(t, block.Body, scope)
		if prefix, ok := values["name_prefix"].(string); ok {
			values["name"] = prefix + "0001"
		}
		name := cty.StringVal(fmt.Sprint(values["name"]))
		if byType[kind] == nil {
			byType[kind] = map[string]cty.Value{}
		}
		byType[kind][label] = cty.ObjectVal(map[string]cty.Value{"name": name, "self_link": name, "id": name,
			"email": cty.StringVal(fmt.Sprintf("%s@%s.iam.gserviceaccount.com", values["account_id"], values["project"]))})
		scope.Variables[kind] = cty.ObjectVal(byType[kind])
		text, _ := json.Marshal(values)
		resources = append(resources, kind+"."+label, string(text))
	}
	return state(resources...)
}

func valuesOf(t rapid.TB, body *hclsyntax.Body, scope *hcl.EvalContext) map[string]any {
	values := map[string]any{}
	for name, attribute := range body.Attributes {
		value, problems := attribute.Expr.Value(scope)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		if value.Type() == cty.String {
			values[name] = value.AsString()
		} else {
			values[name] = ctyjson.SimpleJSONValue{Value: value}
		}
	}
	for _, block := range body.Blocks {
		if block.Type != "lifecycle" {
			held, _ := values[block.Type].([]any)
			values[block.Type] = append(held, valuesOf(t, block.Body, scope))
		}
	}
	return values
}

func TestExportImportsToTheSamePlan(t *testing.T) {
	for _, file := range slices.Concat(glob(t, "../../../examples/*.yaml"), glob(t, "../testdata/scenarios/*.yaml")) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			stated := parse(t, read(t, file))
			stated.Rollout = plan.Rollout{}
			exported := export(stated, terraform.Standing{})
			wantNotes(t, exported.Notes)
			if formatted := string(hclwrite.Format([]byte(exported.Text))); formatted != exported.Text {
				t.Errorf("terraform fmt would change\n%s", exported.Text)
			}
			result := imported(t, evaluated(t, exported))
			wantNotes(t, result.Notes)
			back := named(t, result, stated.Name).Plan
			if stated.Kind == plan.KindTemplate {
				back.Location = stated.Location
			}
			if stated.HealthCheck != nil {
				stated.HealthCheck.Name = new(stated.HealthCheckLink().Name)
			}
			wantSameBuild(t, stated, back)
		})
	}
}

func TestUsersTextStaysText(t *testing.T) {
	pieces := []string{"${", "%{", "$", "%", "{", "}", "~}", "${file(\"/etc/passwd\")}", "%{ if true }", "\"", "\\", `\n`, "\n", "\r\n", "\r",
		"EOT", "  ", "\t", "#", "*/", "é", "😀", "\u2028", "\u00a0", "\x1b", "a"}
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), func(parts []string) string { return strings.Join(parts, "") })
	base := parse(t, read(t, "../../../examples/web.yaml"))
	rapid.Check(t, func(t *rapid.T) {
		stated, key := base.Clone(), texts.Draw(t, "key")
		script := texts.Draw(t, "script") + rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
		item := stated.Instance.Metadata.Items[0]
		item.Key, item.Value, stated.Instance.Description = &key, &script, &script
		result, err := terraform.Import([]byte(evaluated(t, export(stated, terraform.Standing{}))))
		if err != nil {
			t.Fatal(err)
		}
		back := result.Plans[0].Plan.Instance
		if item := back.GetMetadata().GetItems()[0]; item.GetKey() != key || item.GetValue() != script || back.GetDescription() != script {
			t.Fatalf("%q and %q came back as %q, %q and %q", key, script, item.GetKey(), item.GetValue(), back.GetDescription())
		}
	})
}

func wantText(t *testing.T, file terraform.File, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(file.Text), " "), text) {
			t.Errorf("%q is not in\n%s", text, file.Text)
		}
	}
}

func TestOnlyWhatExistsIsImportedAndRolloutsAreLeftAlone(t *testing.T) {
	stated := parse(t, read(t, "../../../examples/web.yaml"), "instance.shieldedInstanceConfig.enableVtpm", "true")
	fresh := export(stated, terraform.Standing{})
	wantText(t, fresh, `name_prefix = "web-"`, "startup-script = <<-EOT #!/bin/sh", "instance_template = google_compute_instance_template.web.self_link",
		"ignore_changes = [version, update_policy, instance_lifecycle_policy, target_size]", "ignore_changes = [autoscaling_policy[0].mode]")
	if fresh.Imports != 0 || strings.Contains(fresh.Text, "import {") {
		t.Errorf("a new plan imports:\n%s", fresh.Text)
	}

	template := plan.LinkOf("projects/demo-project/global/instanceTemplates/adopted")
	partly := export(stated, terraform.Standing{Template: template, Exists: []plan.Link{template, stated.Key().Group()}})
	wantText(t, partly, `name = "adopted"`, "ignore_changes = [ labels, shielded_instance_config[0].enable_integrity_monitoring, ]",
		`import { to = google_compute_instance_template.web id = "projects/demo-project/global/instanceTemplates/adopted" }`,
		`import { to = google_compute_region_instance_group_manager.web id = "projects/demo-project/regions/us-central1/instanceGroupManagers/web" }`)
	if partly.Imports != 2 {
		t.Errorf("%d imports, not 2", partly.Imports)
	}
}

func TestWhatTheProviderCannotExpressIsListed(t *testing.T) {
	file := export(parse(t, read(t, "../../../examples/web.yaml"),
		"instance.description", "cafe\u0301", "instance.scheduling.skipGuestOsShutdown", "true"), terraform.Standing{})
	wantNotes(t, file.Notes, "instance.description: Terraform stores this text in Unicode's composed form",
		"rollout: Gated rollouts are Drover's own", "instance.scheduling.skipGuestOsShutdown: The provider has no argument")
	wantText(t, file, "# Not carried over:", "# - instance.scheduling.skipGuestOsShutdown")
}

func TestMembersAreImportedWithWhatTheyHold(t *testing.T) {
	stated := parse(t, read(t, "../../../examples/members.yaml"), "rollout", "", "group.targetSize", "4",
		"perInstanceConfigs[0].preservedState.internalIPs.nic0.ipAddress.address", "first",
		"perInstanceConfigs[0].preservedState.disks.data.source", "zones/us-central1-a/disks/old",
		"perInstanceConfigs[1].preservedState.internalIPs.nic0.ipAddress.literal", "10.128.0.9")
	applied, _ := plan.Resolve(stated, nil)
	applied.PerInstanceConfigs = applied.PerInstanceConfigs[:2]
	file := export(stated, terraform.Standing{Applied: applied, Exists: []plan.Link{stated.Key().Group()}})
	wantNotes(t, file.Notes, "perInstanceConfigs[1].preservedState.internalIPs.nic0: The provider takes only a reserved address")
	wantText(t, file, "target_size = 1", "instance_group_manager = google_compute_instance_group_manager.etcd.name",
		"ignore_changes = [preserved_state[0].disk]", "preserved_state[0].internal_ip", `instanceGroupManagers/etcd/etcd-1"`)
	if file.Imports != 3 {
		t.Errorf("%d imports, not the group and the two members that exist", file.Imports)
	}
	wantFields(t, named(t, imported(t, evaluated(t, file)), "etcd").Plan, "group.targetSize", "4", "perInstanceConfigs[2].name", "etcd-2",
		"perInstanceConfigs[0].preservedState.disks.data.source", "projects/demo-project/zones/us-central1-a/disks/old",
		"perInstanceConfigs[0].preservedState.internalIPs.nic0.ipAddress.address", "projects/demo-project/regions/us-central1/addresses/first")
}

func TestTheListOfVariablesIsNoSettingToCarryOver(t *testing.T) {
	resolved, _ := plan.Resolve(parse(t, "{kind: template, name: a, instance: {metadata: {token: x}}, fromEnv: {instance.metadata.items.token: TOKEN}}"), nil)
	wantNotes(t, terraform.Export(resolved, terraform.Standing{}).Notes)
}
