package steps

import (
	"cmp"
	"errors"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

func (e *Env) confidential() []form.Item {
	return form.Of(
		technology("instance.confidentialInstanceConfig", "enableConfidentialCompute"),
		e.shielded("instance.shieldedInstanceConfig", `{"enableSecureBoot": false, "enableVtpm": true, "enableIntegrityMonitoring": true}`),
	)
}

// technology stands for a message with a switch, named on, and a type that means SEV when it is left out.
func technology(path, on string) *form.Field {
	return &form.Field{Path: path, Label: "Memory protection", Control: form.Cards, Tall: true, Tried: true,
		Choices: []form.Choice{
			{Label: "None", About: "Disks and traffic are encrypted, as always. Memory is not."},
			{Value: "SEV", Label: "AMD SEV", About: "Encrypts memory with a key that the host cannot read.",
				Also: "Some series can still migrate live. On the others, a VM stops for host maintenance."},
			{Value: "SEV_SNP", Label: "AMD SEV-SNP", About: "Also stops the host from replaying or remapping memory, and lets the guest ask the chip for an attestation.",
				Also: "Pins the CPU platform to AMD Milan, and a VM stops for host maintenance."},
			{Value: "TDX", Label: "Intel TDX", About: "Runs the VM as a trust domain, with its memory and CPU state sealed from the host, and can attest to it.",
				Also: "A VM stops for host maintenance."},
		},
		As: form.Codec{
			Read: func(p *plan.Plan, path string) string {
				if p.Get(path+"."+on) == "true" {
					return cmp.Or(p.Get(path+".confidentialInstanceType"), "SEV")
				}
				return p.Get(path + ".confidentialInstanceType")
			},
			Write: orUnset(func(p *plan.Plan, path, technology string) error {
				return errors.Join(p.Set(path+"."+on, "true"), p.Set(path+".confidentialInstanceType", technology))
			}),
		}}
}

// shielded starts from usual, the options that Google gives a VM which states none.
func (e *Env) shielded(path, usual string) form.Item {
	const chosen = "chosen"
	flag := func(name, label, hint string, as form.Codec) *form.Field {
		return &form.Field{Path: path + "." + name, Label: label, Hint: hint, Control: form.Checkbox, As: as}
	}
	return section("Shielded VM", "Guards against rootkits and tampering with the boot. It needs an image with UEFI.",
		&form.Field{Path: path, Label: "Shielded VM options", Control: form.Cards, Tried: true,
			Choices: []form.Choice{
				{Label: "Google's default", About: "A vTPM and integrity monitoring where the image allows, without Secure Boot."},
				{Value: chosen, Label: "Choose each", About: "State every option in the plan."},
			},
			As: form.Codec{
				Read: func(p *plan.Plan, path string) string {
					if p.Has(path) {
						return chosen
					}
					return ""
				},
				Write: orUnset(func(p *plan.Plan, path, _ string) error {
					return setDefault(p, path, usual)
				}),
			}},
		form.When(e.states(path),
			flag("enableSecureBoot", "Secure Boot", "Refuses a kernel or driver that is not signed, as some GPU drivers are not.", form.Flag("true", "false")),
			form.When(!isPool(e.Plan), flag("enableVtpm", "vTPM", "A virtual chip that keeps keys and measures the boot.", form.OnByDefault)),
			flag("enableIntegrityMonitoring", "Integrity monitoring", "Reports a boot that differs from the first one.", form.OnByDefault),
		),
	)
}
