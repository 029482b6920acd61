package gcp

import (
	"cmp"
	"context"
	"encoding/json"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2/google"
)

// Caller is who Google takes Drover for in one project.
type Caller struct {
	// Source says where the credentials come from. It is empty if there are none.
	Source string
	// Account is the server's own, where the credentials name it. ActsAs is the one that it impersonates.
	Account, ActsAs string
	// Endpoint is set when calls go somewhere else than Google, with no credentials.
	Endpoint string
}

var credentialSources = map[string]string{
	"authorized_user":              "A person's gcloud sign-in",
	"service_account":              "A service account's key file",
	"external_account":             "Workload identity federation",
	"impersonated_service_account": "A gcloud sign-in that impersonates a service account",
}

// Caller describes the credentials that a call about a project would carry. It does not prove that they work.
func (c *Client) Caller(ctx context.Context, project string) Caller {
	if c.signer == nil {
		return Caller{Endpoint: c.endpoint}
	}
	caller := Caller{ActsAs: c.signer.accounts[project]}
	found, err := google.FindDefaultCredentials(ctx, cloudScope)
	if err != nil {
		return caller
	}
	var file struct {
		Type, Account string
		ClientEmail   string `json:"client_email"`
	}
	if json.Unmarshal(found.JSON, &file) == nil {
		caller.Source, caller.Account = cmp.Or(credentialSources[file.Type], file.Type), cmp.Or(file.ClientEmail, file.Account)
		return caller
	}
	caller.Source = "The metadata server"
	caller.Account, _ = metadata.EmailWithContext(ctx, "default") // left unnamed if it does not answer
	return caller
}
