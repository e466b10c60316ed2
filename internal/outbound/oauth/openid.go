package oauth

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
)

// An OpenIDClient is how an OpenID provider knows Toolwicket.
type OpenIDClient struct {
	Issuer, ID  string
	Secret      secret.Value
	GroupsClaim string
}

// An OpenID is a provider that has been discovered.
type OpenID struct {
	agent    *Agent
	client   OpenIDClient
	provider *oidc.Provider
	config   oauth2.Config
}

// An Attempt holds the values that tie a provider's answer to one sign-in.
type Attempt struct{ State, Nonce, Verifier string }

// An Identity is who a provider says has signed in.
type Identity struct {
	Subject, Name, Email string
	EmailVerified        bool
	Groups               []string
}

// DiscoverOpenID reads a provider's metadata.
func (a *Agent) DiscoverOpenID(ctx context.Context, c OpenIDClient) (*OpenID, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, a.httpClient()), metadataTimeout)
	defer cancel()
	provider, err := oidc.NewProvider(ctx, c.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fault.New(fault.Unsupported, "The provider calls itself %.200q.", mismatch.Discovered).Then("Give exactly that as the issuer.")
	}
	var offers struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err != nil || provider.Claims(&offers) != nil || !isWebPage(provider.Endpoint().AuthURL) {
		return nil, failureOr(err, fault.New(fault.Unsupported, "The issuer has no OpenID configuration.").Then("Give the address that comes before /.well-known/openid-configuration."))
	}
	config := oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret.Reveal(), Endpoint: provider.Endpoint(), RedirectURL: a.RedirectURL, Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}
	if slices.Contains(offers.Scopes, c.GroupsClaim) { // Others refuse a scope that they do not know.
		config.Scopes = append(config.Scopes, c.GroupsClaim)
	}
	if c.Secret.IsZero() {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &OpenID{a, c, provider, config}, nil
}

func isWebPage(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}

// failureOr keeps a failure of the network or the guard. The libraries' own errors may quote a token.
func failureOr(err error, otherwise *fault.Failure) error {
	if f, ok := errors.AsType[*fault.Failure](err); ok {
		return f
	}
	return otherwise
}

// Page returns where the browser signs in.
func (o *OpenID) Page(at Attempt) string {
	return o.config.AuthCodeURL(at.State, oidc.Nonce(at.Nonce), oauth2.S256ChallengeOption(at.Verifier))
}

func notSignedIn(format string, args ...any) *fault.Failure {
	return fault.New(fault.Unauthenticated, format, args...).Then("Try again, or ask an operator to check single sign-on.")
}

// Identify redeems the answer that a browser brought back. The caller has checked its state.
func (o *OpenID) Identify(ctx context.Context, at Attempt, answer url.Values) (*Identity, error) {
	if answer.Has("iss") && answer.Get("iss") != o.client.Issuer {
		return nil, notSignedIn("The answer came from another provider.")
	}
	if answer.Has("error") {
		return nil, notSignedIn("The provider said %.60q.", answer.Get("error"))
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, o.agent.httpClient()), postTimeout)
	defer cancel()
	token, err := o.config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(at.Verifier))
	if err != nil {
		return nil, failureOr(err, notSignedIn("The provider refused the code, or Toolwicket's client id and secret."))
	}
	raw, _ := token.Extra("id_token").(string)
	idToken, err := o.provider.Verifier(&oidc.Config{ClientID: o.client.ID}).Verify(ctx, raw)
	var claims map[string]any
	if err != nil || idToken.Nonce != at.Nonce || idToken.Subject == "" || idToken.Claims(&claims) != nil {
		return nil, notSignedIn("The provider's ID token is not valid for this sign-in.")
	}
	who := &Identity{Subject: idToken.Subject}
	who.fill(claims, o.client.GroupsClaim)
	var more map[string]any
	if (who.Email == "" || who.Groups == nil) && o.provider.UserInfoEndpoint() != "" {
		info, err := o.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil || info.Subject != who.Subject || info.Claims(&more) != nil {
			return nil, failureOr(err, notSignedIn("The provider did not say who has signed in."))
		}
		who.fill(more, o.client.GroupsClaim)
	}
	// Taking groups that were left out for none would cost the person their roles.
	if who.Groups == nil && (isElsewhere(claims, o.client.GroupsClaim) || isElsewhere(more, o.client.GroupsClaim)) {
		return nil, fault.New(fault.Unauthenticated, "The provider sent a link in place of your groups, as some do when there are many.").
			Then("Ask its admin to send only the groups that are assigned to Toolwicket.")
	}
	return who, nil
}

// isElsewhere reports whether a claim is an aggregated or distributed one (OpenID Connect Core, 5.6.2).
func isElsewhere(claims map[string]any, name string) bool {
	names, _ := claims["_claim_names"].(map[string]any)
	return names[name] != nil
}

// fill takes from claims what is still missing. An email and the word that it is verified come together.
func (who *Identity) fill(claims map[string]any, groupsClaim string) {
	if who.Name == "" {
		who.Name, _ = claims["name"].(string)
	}
	if who.Email == "" {
		who.Email, _ = claims["email"].(string)
		who.EmailVerified = claims["email_verified"] == true || claims["email_verified"] == "true" // Cognito sends text.
	}
	if who.Groups != nil {
		return
	}
	groups, isList := claims[groupsClaim].([]any)
	if !isList {
		groups = []any{claims[groupsClaim]}
	}
	for _, group := range groups {
		if name, ok := group.(string); ok {
			who.Groups = append(who.Groups, name)
		}
	}
}
