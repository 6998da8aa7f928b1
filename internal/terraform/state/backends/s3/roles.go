package s3

import (
	"cmp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/flotilla-iac/flotilla/internal/terraform/state/backends/settings"
)

// role gives the credentials of a role, through a client that has those before it.
type role func(*sts.Client) aws.CredentialsProvider

// olderRoleSettings are what assume_role has replaced.
const olderRoleSettings = `role_arn session_name external_id assume_role_duration_seconds
	assume_role_policy assume_role_policy_arns assume_role_tags assume_role_transitive_tag_keys`

func readRoles(v settings.Values) (roles []role) {
	if v.Has("assume_role_with_web_identity") {
		roles = append(roles, webIdentity(v.Object("assume_role_with_web_identity")))
	}
	for name := range strings.FieldsSeq(olderRoleSettings) {
		v.Exclusive(name, "assume_role")
	}
	if v.Has("assume_role") {
		nested := v.Object("assume_role")
		return append(roles, assumed(nested, "", duration(nested)))
	}
	if v.String("role_arn") != "" {
		seconds := v.Count("assume_role_duration_seconds", 0)
		return append(roles, assumed(v, "assume_role_", time.Duration(seconds)*time.Second))
	}
	return roles
}

// assumed reads a role some of whose settings have a prefix.
func assumed(v settings.Values, prefix string, lasts time.Duration) role {
	arn := v.Required("role_arn")
	policies := policyARNs(v.Strings(prefix + "policy_arns"))
	transitive := v.Strings(prefix + "transitive_tag_keys")
	var tags []types.Tag
	for key, value := range v.Map(prefix + "tags") {
		tags = append(tags, types.Tag{Key: &key, Value: &value})
	}
	return func(client *sts.Client) aws.CredentialsProvider {
		return stscreds.NewAssumeRoleProvider(client, arn, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = v.String("session_name")
			o.Duration = lasts
			o.PolicyARNs = policies
			o.Tags = tags
			o.TransitiveTagKeys = transitive
			override(&o.ExternalID, v.String("external_id"))
			override(&o.Policy, strings.TrimSpace(v.String(prefix+"policy")))
		})
	}
}

type fixedToken string

func (t fixedToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func webIdentity(v settings.Values) role {
	v.Exclusive("web_identity_token", "web_identity_token_file")
	arn := v.Required("role_arn", "AWS_ROLE_ARN")
	lasts := duration(v)
	policies := policyARNs(v.Strings("policy_arns"))
	text := v.String("web_identity_token", "AWS_WEB_IDENTITY_TOKEN")
	file := v.Path(v.String("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"))
	if cmp.Or(text, file) == "" {
		v.Invalid("web_identity_token", `or "web_identity_token_file" is required`)
	}
	var token stscreds.IdentityTokenRetriever = stscreds.IdentityTokenFile(file)
	if text != "" {
		token = fixedToken(text)
	}
	return func(client *sts.Client) aws.CredentialsProvider {
		return stscreds.NewWebIdentityRoleProvider(client, arn, token, func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = v.String("session_name", "AWS_ROLE_SESSION_NAME")
			o.Duration = lasts
			o.PolicyARNs = policies
			override(&o.Policy, strings.TrimSpace(v.String("policy")))
		})
	}
}

func duration(v settings.Values) time.Duration {
	if v.String("duration") == "" {
		return 0
	}
	lasts, err := time.ParseDuration(v.String("duration"))
	if err != nil || lasts < 15*time.Minute || lasts > 12*time.Hour {
		v.Invalid("duration", `must be a time from "15m" to "12h"`)
	}
	return lasts
}

func policyARNs(arns []string) (policies []types.PolicyDescriptorType) {
	for _, arn := range arns {
		policies = append(policies, types.PolicyDescriptorType{Arn: &arn})
	}
	return policies
}
