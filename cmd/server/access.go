package main

import (
	"net/netip"
	"strings"

	"drover/web"
)

// accessFlags say how people sign in, and whether the server may change anything.
func accessFlags(f *flags, config *web.Config) {
	f.StringVar(&config.OpenID.ClientID, "oidc-client-id", "", "Let people sign in with OpenID Connect, under this client `ID`")
	f.StringVar(&config.OpenID.ClientSecret, "oidc-client-secret", "", "That client's `secret`. Prefer the variable, which other users cannot see")
	f.StringVar(&config.OpenID.Issuer, "oidc-issuer", web.GoogleIssuer, "The provider's issuer `URL`, exactly as it writes it")
	f.BoolVar(&config.ReadOnly, "read-only", false, "Change nothing in Google Cloud, and run no jobs")
}

func validateOpenID(openID web.OpenID) error {
	var issuer address
	if err := issuer.Set(openID.Issuer); err != nil {
		return usageError("--oidc-issuer: " + err.Error())
	}
	host, _ := netip.ParseAddr(issuer.Hostname())
	switch {
	case openID.ClientID == "" && (openID.ClientSecret != "" || openID.Issuer != web.GoogleIssuer):
		return usageError("signing in with a provider needs --oidc-client-id")
	case issuer.Scheme != "https" && !host.IsLoopback() && issuer.Hostname() != "localhost":
		return usageError("--oidc-issuer must start with https://")
	case strings.Contains(issuer.Path, "/.well-known/"):
		return usageError("--oidc-issuer takes the issuer's URL, without /.well-known/openid-configuration")
	}
	return nil
}
