package steps

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	metadataPath = "instance.metadata.items"

	startupScript = "startup-script"
	userData      = "user-data"
)

func (e *Env) identity() []form.Item {
	return form.Of(
		e.account(instanceAccount),
		form.When(isVM(e.Plan), fold("iam", "Who may use this VM", &form.Field{Path: "iam", Label: "IAM bindings", Control: form.Lines, As: bindings,
			Example: "roles/compute.osLogin group:ops@example.com", Hint: "A role and its members on each line."})),
		section("Start-up", "",
			e.metadataValue(startupScript, "Start-up script", "Runs as root at every boot."),
			fold(userData, "User data", e.metadataValue(userData, "User data", "Read by cloud-init, Ignition or Talos.")),
		),
		section("Metadata", "Every process on the VM can read these.", e.metadata()),
		section("Labels", "",
			pairs("instance.labels", "VM labels", "env=prod"),
			fold("instance.resourceManagerTags", "Resource tags", pairs("instance.resourceManagerTags", "VM resource tags", resourceTagExample)),
		),
	)
}

// bindings is a map from roles to members, typed with a role at the start of each line.
var bindings = form.Codec{
	Read: func(p *plan.Plan, _ string) string {
		var lines []string
		for _, role := range slices.Sorted(maps.Keys(p.IAM)) {
			lines = append(lines, role+" "+strings.Join(p.IAM[role], ", "))
		}
		return strings.Join(lines, "\n")
	},
	Write: func(p *plan.Plan, path, text string) error {
		roles := map[string][]string{}
		for i, line := range strings.Split(text, "\n") {
			switch words := form.Words(line); len(words) {
			case 0:
			case 1:
				return fmt.Errorf("line %d needs a role and at least one member", i+1)
			default:
				role := strings.TrimSuffix(words[0], ":")
				roles[role] = append(roles[role], words[1:]...)
			}
		}
		return form.SetJSON(p, path, roles)
	},
}

// metadataItem returns the path of the item with this key, or of the place to append it.
func metadataItem(p *plan.Plan, key string) string {
	items := p.Instance.GetMetadata().GetItems()
	index := slices.IndexFunc(items, func(item *computepb.Items) bool { return item.GetKey() == key })
	if index < 0 {
		index = len(items)
	}
	return plan.Item(metadataPath, index)
}

// metadataValue gives a well-known key a field of its own.
func (e *Env) metadataValue(key, label, hint string) *form.Field {
	item := metadataItem(e.Plan, key)
	return &form.Field{Path: item, Name: "metadata:" + key, Label: label, Hint: hint, Control: form.Lines, Tall: true, Minor: e.typedAsEntry(item), As: form.Codec{
		Read: func(p *plan.Plan, path string) string { return p.Get(path + ".value") },
		Write: orUnset(func(p *plan.Plan, path, text string) error {
			return errors.Join(p.Set(path+".key", key), p.Set(path+".value", text))
		}),
	}}
}

// typedAsEntry reports whether an item got its key on a card. It then keeps that card, even if the key has a field of its own.
func (e *Env) typedAsEntry(item string) bool { return e.Memory.HasAnswer(item + ".key") }

func (e *Env) metadata() form.Item {
	elsewhere := []string{metadataItem(e.Plan, startupScript), metadataItem(e.Plan, userData)}
	shown := 0
	return e.list(metadataPath, func(_ int, path string) *form.Group {
		if slices.Contains(elsewhere, path) && !e.typedAsEntry(path) {
			return nil
		}
		shown++
		return card(path, fmt.Sprintf("Metadata entry %d", shown), row(
			&form.Field{Path: path + ".key", Label: "Key", Example: "enable-oslogin", As: form.Codec{Write: writeMetadataKey}},
			&form.Field{Path: path + ".value", Label: "Value", Control: form.Lines},
		))
	}, adder(metadataPath, "Add a metadata entry", "{}"))
}

// writeMetadataKey keeps an entry from taking over the field of a script that is there already.
func writeMetadataKey(p *plan.Plan, path, key string) error {
	if (key == startupScript || key == userData) && p.Has(metadataItem(p, key)) {
		return fmt.Errorf("the plan has %s already, under Start-up", key)
	}
	return p.Set(path, key)
}
