package gcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
)

// Source says where credentials come from, in words for a page.
type Source string

// The sources of Application Default Credentials.
const (
	UserSignIn     Source = "A person's gcloud sign-in"
	KeyFile        Source = "A service account's key file"
	Federation     Source = "Workload identity federation"
	Impersonation  Source = "A gcloud sign-in that impersonates a service account"
	MetadataServer Source = "The metadata server"
)

var sources = map[string]Source{
	"authorized_user": UserSignIn, "external_account_authorized_user": UserSignIn, "service_account": KeyFile,
	"external_account": Federation, "impersonated_service_account": Impersonation,
}

// Caller is who Google takes Drover for in one project.
type Caller struct {
	// Source is empty if there are no credentials.
	Source Source
	// File is the one that GOOGLE_APPLICATION_CREDENTIALS names, if it is set.
	File string
	// Account is the server's own, where the credentials name it. ActsAs is the one that it impersonates in the project.
	Account, ActsAs string
	// QuotaProject is where Google counts the server's own calls, and looks whether an API is enabled.
	QuotaProject string
	// Endpoint is set when calls go somewhere else than Google, with no credentials.
	Endpoint string

	// principal is who signs in, as an IAM member, where that is not Account.
	principal string
	// machine names the server's VM as gcloud's arguments do.
	machine string
}

// Member returns the caller as an IAM policy names it. What the credentials do not say is a placeholder in capitals.
func (c Caller) Member() string {
	account := cmp.Or(c.ActsAs, c.Account)
	if strings.HasSuffix(account, ".gserviceaccount.com") {
		return "serviceAccount:" + account
	}
	if strings.Contains(account, "@") {
		return "user:" + account
	}
	return cmp.Or(c.principal, "serviceAccount:ACCOUNT")
}

// caller describes the credentials that were last found, as a call about a project carries them.
func (c *Client) caller(project string) Caller {
	if c.signer == nil {
		return Caller{Endpoint: c.endpoint}
	}
	caller := *c.signer.described.Load()
	caller.ActsAs = c.signer.accounts[project]
	return caller
}

// credentialsFile is the part of a file of credentials that is not secret.
type credentialsFile struct {
	Type, Account, Audience string
	ClientEmail             string           `json:"client_email"`
	QuotaProject            string           `json:"quota_project_id"`
	ImpersonationURL        string           `json:"service_account_impersonation_url"`
	Inner                   *credentialsFile `json:"source_credentials"`
}

var impersonatedAccount = regexp.MustCompile(`/serviceAccounts/([^/:]+):generateAccessToken`)

func (f *credentialsFile) describe() Caller {
	caller := Caller{Source: cmp.Or(sources[f.Type], Source(f.Type)), Account: cmp.Or(f.ClientEmail, f.Account), QuotaProject: f.QuotaProject}
	if match := impersonatedAccount.FindStringSubmatch(f.ImpersonationURL); match != nil {
		caller.Account = match[1]
	}
	pool, _, _ := strings.Cut(f.Audience, "/providers/")
	switch {
	case f.Inner != nil:
		caller.principal = f.Inner.describe().Member()
	case strings.HasPrefix(pool, "//"):
		caller.principal = "principal:" + pool + "/subject/SUBJECT"
	case caller.Source == UserSignIn:
		caller.principal = "user:EMAIL"
	}
	return caller
}

// describe says whose credentials are in a file or, with none, on the metadata server.
func describe(file []byte) Caller {
	var caller Caller
	if fields := new(credentialsFile); json.Unmarshal(file, fields) == nil {
		caller = fields.describe()
	} else {
		caller = describeMachine()
	}
	caller.File = os.Getenv(fileVariable)
	caller.QuotaProject = cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), caller.QuotaProject)
	return caller
}

// describeMachine leaves unnamed whatever the metadata server does not say.
func describeMachine() Caller {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	account, _ := metadata.EmailWithContext(ctx, "default")
	name, _ := metadata.InstanceNameWithContext(ctx)
	zone, _ := metadata.ZoneWithContext(ctx)
	project, _ := metadata.ProjectIDWithContext(ctx)
	return Caller{Source: MetadataServer, Account: account,
		machine: cmp.Or(name, "VM") + " --zone " + cmp.Or(zone, "ZONE") + " --project " + cmp.Or(project, "PROJECT")}
}

// emailIn returns the address in the identity token that comes with a person's access token, or "". It is only shown,
// so its signature is not checked.
func emailIn(token *oauth2.Token) string {
	identity, _ := token.Extra("id_token").(string)
	_, rest, _ := strings.Cut(identity, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct{ Email string }
	_ = json.Unmarshal(payload, &claims)
	return claims.Email
}
