package steps

import (
	"cmp"
	"errors"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

// The answers to who a VM acts as.
const (
	noAccount      = ""
	defaultAccount = "default"
	namedAccount   = "named"
	createdAccount = "created"
)

const createdPath = "serviceAccount"

// accountPaths says where a kind of plan keeps its service account.
type accountPaths struct {
	// whole is present if the VMs have an account. Nodes always have one, so there it is the email.
	whole, email, scopes string
}

var (
	instanceAccount = accountPaths{"instance.serviceAccounts", "instance.serviceAccounts[0].email", "instance.serviceAccounts[0].scopes"}
	nodeAccount     = accountPaths{nodePath + ".serviceAccount", nodePath + ".serviceAccount", nodePath + ".oauthScopes"}
)

func (e *Env) account(at accountPaths) form.Item {
	chosen := at.read(e.Plan, at.whole)
	runsAs := &form.Field{Path: at.whole, Name: "account", Label: "Service account", Control: form.Cards, As: form.Codec{Read: at.read, Write: at.write}}
	runsAs.Minor = chosen == namedAccount // The email then says it all.
	if at == instanceAccount {
		runsAs.Choices = append(runsAs.Choices, form.Choice{Label: "None", About: "The VMs cannot call Google's APIs, or send it their logs."})
	}
	runsAs.Choices = append(runsAs.Choices,
		form.Choice{Value: namedAccount, Label: "An existing account", About: "Give it only the roles that these VMs need."},
		form.Choice{Value: defaultAccount, Label: "Compute Engine's default", About: "Shared by the project's VMs, and often an Editor of it."},
		form.Choice{Value: createdAccount, Label: "A new account", About: "Drover creates it, and grants it the roles that you list."})
	return together(
		runsAs,
		form.When(chosen == namedAccount, code(at.email, "Account email", "")),
		form.When(chosen == createdAccount, row(code(createdPath+".accountId", "Account ID", ""), text(createdPath+".displayName", "Display name", ""))),
		form.When(chosen == createdAccount, words(createdPath+".roles", "Project roles", "roles/logging.logWriter",
			"They hold in the whole project, and an admin must have allowed each. Destroying the plan revokes them.")),
		form.When(chosen != noAccount, words(at.scopes, "Access scopes", "cloud-platform",
			"With cloud-platform, the account's roles alone decide. Narrower ones are such as logging.write.")),
	)
}

func (at accountPaths) read(p *plan.Plan, _ string) string {
	switch {
	case p.ServiceAccount != nil:
		return createdAccount
	case at == instanceAccount && !p.Has(at.whole):
		return noAccount
	case cmp.Or(p.Get(at.email), defaultAccount) == defaultAccount:
		return defaultAccount
	}
	return namedAccount
}

func (at accountPaths) write(p *plan.Plan, _, choice string) error {
	if choice == at.read(p, at.whole) {
		return nil
	}
	err := unset(p, createdPath, at.email)
	if choice == noAccount {
		return errors.Join(err, unset(p, at.whole))
	}
	if at == instanceAccount && !p.Has(at.whole) {
		err = errors.Join(err, p.Set(at.scopes, `["cloud-platform"]`))
	}
	switch {
	case choice == createdAccount:
		return errors.Join(err, p.Set(createdPath+".accountId", cmp.Or(p.Name, "new")+"-account"))
	case choice == defaultAccount && at == instanceAccount:
		return errors.Join(err, p.Set(at.email, defaultAccount))
	case choice == namedAccount:
		// Google takes a missing email for the default account. The checks refuse this one until it is completed.
		return errors.Join(err, p.Set(at.email, "@"+p.Project+".iam.gserviceaccount.com"))
	}
	return err
}
