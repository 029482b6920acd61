package terraform_test

import (
	"fmt"
	"strings"
	"testing"

	"drover/internal/plan/terraform"
)

const secretVM = `{"id": "1", "name": "db", "project": "p", "zone": "us-east1-b", "machine_type": "e2-small",
	"metadata": {"token": "hunter2", "role": "db"}, "metadata_startup_script": "login hunter2",
	"labels": {"pin": "hunter2"}, "effective_labels": {"pin": "hunter2", "env": "prod"},
	"boot_disk": [{"device_name": "hunter2", "disk_encryption_key_raw": "hunter2"}]}`

func TestAStateGivesItsPlansAndKeepsItsSecrets(t *testing.T) {
	attribute := func(name string) string { return `{"type": "get_attr", "value": "` + name + `"}` }
	index := func(key string) string { return `{"type": "index", "value": {"value": ` + key + `}}` }
	raw := `{"version": 4, "terraform_version": "1.9.0", "lineage": "x", "outputs": {"password": {"value": "hunter2"}}, "resources": [
		{"mode": "managed", "type": "random_password", "name": "db", "instances": [{"attributes": {"result": "hunter2"}}]},
		{"mode": "data", "type": "google_compute_instance", "name": "other", "instances": [{"attributes": {"name": "other"}}]},
		{"module": "module.data", "mode": "managed", "type": "google_compute_instance", "name": "db", "instances": [
			{"index_key": "a", "deposed": "00000001", "attributes": {"name": "old"}},
			{"index_key": "a", "attributes": ` + secretVM + `, "sensitive_attributes": [[` + strings.Join([]string{
		attribute("project"), attribute("metadata") + "," + index(`"token"`), attribute("metadata_startup_script"),
		attribute("labels") + "," + index(`"pin"`), attribute("boot_disk") + "," + index("0") + "," + attribute("device_name"),
	}, "],[") + `]]}]}]}`
	shown := state("google_compute_instance.db", secretVM+`, "sensitive_values": {"project": true, "metadata": {"token": true},
		"metadata_startup_script": true, "labels": {"pin": true}, "boot_disk": [{"device_name": true}]}`)
	for address, file := range map[string]string{`module.data.google_compute_instance.db["a"]`: raw, "google_compute_instance.db": shown} {
		result := imported(t, file)
		db := named(t, result, "db")
		wantFields(t, db.Plan, "project", "p", "instance.metadata.items[0].key", "role", "instance.labels.env", "prod")
		const marked = ": Left out: Terraform marks this as sensitive"
		wantNotes(t, db.Notes, address+".boot_disk[0].device_name"+marked, address+".labels.pin"+marked, address+".metadata.token"+marked,
			address+".metadata_startup_script"+marked, address+".boot_disk[0].disk_encryption_key_raw: Drover stores no raw")
		if all := summary(result); len(result.Plans) != 1 || strings.Contains(all, "hunter2") {
			t.Errorf("got %s", all)
		}
	}
}

func TestGooglesListsOfTemplatesAreRead(t *testing.T) {
	template := read(t, "testdata/template.json")
	paged := imported(t, `{"kind": "compute#instanceTemplateList", "nextPageToken": "x", "items": [`+template+`]}`)
	wantNotes(t, paged.Notes, "nextPageToken: The list has further pages")
	aggregated := imported(t, `{"kind": "compute#instanceTemplateAggregatedList",
		"items": {"global": {"instanceTemplates": [`+template+`]}, "regions/us-east1": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}}`)
	wantSameBuild(t, named(t, paged, "batch").Plan, named(t, aggregated, "batch").Plan)
}

func TestAnAccountOfAnUnknownProjectGetsNoFalseAddress(t *testing.T) {
	const account = "nodePool.config.serviceAccount"
	pools := func(names ...string) string {
		values, changes := `{"address": "google_service_account.a", "mode": "managed", "type": "google_service_account", "values": {"account_id": "pool-nodes"}}`, ""
		for _, name := range names {
			values += fmt.Sprintf(`, {"address": %q, "mode": "managed", "type": "google_container_node_pool", "values": {"name": %[1]q, "node_config": [{}]}}`, name)
			changes += fmt.Sprintf(`, {"address": %q, "change": {"after_unknown": {"node_config": [{"service_account": true}]}}}`, name)
		}
		return `{"format_version": "1.2", "planned_values": {"root_module": {"resources": [` + values + `]}}, "resource_changes": [` + changes[1:] + `]}`
	}
	wantFields(t, named(t, imported(t, pools("a")), "a").Plan, "serviceAccount.accountId", "pool-nodes", account, "")
	wantFields(t, named(t, imported(t, pools("a", "b")), "a").Plan, "serviceAccount", "", account, "pool-nodes@PROJECT.iam.gserviceaccount.com")
}

func emptyResources(n int) string {
	return `{"format_version": "1.0", "values": {"root_module": {"resources": [{}` + strings.Repeat(",{}", n) + `]}}}`
}

// The padded file has as many objects as its size allows.
func BenchmarkRefusingEmptyResources(b *testing.B) {
	for name, file := range map[string]string{"dense": emptyResources(2_650_000), "padded": emptyResources(135_000) + strings.Repeat(" ", 7_500_000)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for data := []byte(file); b.Loop(); {
				if _, err := terraform.Import(data); err == nil {
					b.Fatal("it was not refused")
				}
			}
		})
	}
}
