package shell

import (
	"slices"
	"strings"
)

// family is what one provider takes from its surroundings. Names are patterns.
type family struct {
	reads []string
	// logins are the files that it falls back on when none of identity is set.
	logins   []string
	identity []string
}

var (
	aws = family{
		reads:    []string{"AWS_*"},
		logins:   []string{"~/.aws/credentials", "~/.aws/config"},
		identity: []string{"AWS_ACCESS_KEY_ID", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"},
	}
	azure = family{
		reads:    []string{"ARM_*", "AZURE_*"},
		logins:   []string{"~/.azure/azureProfile.json"},
		identity: []string{"ARM_CLIENT_ID", "AZURE_CLIENT_ID"},
	}
	google = family{
		reads:  []string{"GOOGLE_*", "GCLOUD_*", "CLOUDSDK_*"},
		logins: []string{"~/.config/gcloud/application_default_credentials.json"},
		identity: []string{
			"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON", "GOOGLE_OAUTH_ACCESS_TOKEN",
		},
	}
	kubernetes = family{reads: []string{"KUBECONFIG", "KUBE_*", "KUBERNETES_*"}}
	// Pulumi's provider, unlike Terraform's, takes the current context unasked.
	kubeconfig = family{reads: kubernetes.reads, logins: []string{"~/.kube/config"}, identity: []string{"KUBECONFIG"}}
)

func reads(patterns ...string) family { return family{reads: patterns} }

// families lists the providers that do not read exactly their own prefix, by
// type, or by kind and type.
var families = map[string]family{
	"aws": aws, "awscc": aws, "aws-native": aws, "awsx": aws, "eks": aws,
	"azurerm": azure, "azuread": azure, "azapi": azure, "azurestack": azure, "azure": azure, "azure-native": azure,
	"google": google, "google-beta": google, "gcp": google, "google-native": google,
	"kubernetes": kubernetes, "kubectl": kubernetes, "kustomization": kubernetes, "flux": kubernetes,
	"pulumi kubernetes": kubeconfig,

	"helm":         reads("HELM_*", "KUBECONFIG", "KUBE_*", "KUBERNETES_*"),
	"vault":        {reads: []string{"VAULT_*", "TERRAFORM_VAULT_*"}, logins: []string{"~/.vault-token"}, identity: []string{"VAULT_TOKEN"}},
	"alicloud":     reads("ALICLOUD_*", "ALIBABA_CLOUD_*"),
	"azuredevops":  reads("AZDO_*", "ARM_*"),
	"datadog":      reads("DATADOG_*", "DD_API_KEY", "DD_APP_KEY", "DD_HOST"),
	"digitalocean": reads("DIGITALOCEAN_*", "SPACES_*"),
	"ibm":          reads("IBMCLOUD_*", "IC_*"),
	"mongodbatlas": reads("MONGODB_ATLAS_*"),
	"newrelic":     reads("NEW_RELIC_*"),
	"openstack":    reads("OS_*"),
	"postgresql":   reads("POSTGRESQL_*", "PGHOST", "PGPORT", "PGUSER", "PGPASSWORD", "PGDATABASE", "PGSSL*"),
	"proxmox":      reads("PROXMOX_*", "PM_*"),
	"scaleway":     reads("SCW_*"),
	// Their CI systems set scores of other variables with these prefixes.
	"github": reads("GITHUB_TOKEN", "GITHUB_OWNER", "GITHUB_ORGANIZATION", "GITHUB_BASE_URL", "GITHUB_APP_*", "GH_TOKEN"),
	"gitlab": reads("GITLAB_TOKEN", "GITLAB_BASE_URL"),
	// These have no account, and a prefix that other programs use.
	"terraform": {}, "pulumi": {}, "null": {}, "random": {}, "time": {}, "tls": {}, "http": {}, "template": {}, "command": {}, "std": {},
}

// harmless lists variables of those families that choose no account, place or setting.
var harmless = []string{
	"AWS_EC2_METADATA_DISABLED", "AWS_PAGER", "AWS_CLI_*", "AWS_EXECUTION_ENV", "AWS_DEFAULT_OUTPUT", "AWS_SDK_LOAD_CONFIG",
	"AZURE_EXTENSION_DIR", "AZURE_HTTP_USER_AGENT", "AZURE_CORE_*", "CLOUDSDK_PYTHON*", "DOCKER_BUILDKIT", "DOCKER_CLI_*",
}

// credentialFiles lists the variables whose values name files that are sent with them.
var credentialFiles = []string{
	"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CA_BUNDLE",
	"ARM_*_PATH", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE",
	"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON",
	"KUBECONFIG", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS",
	"VAULT_CACERT", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY", "OS_CACERT", "OS_CLIENT_CONFIG_FILE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY",
}

func familyOf(kind, providerType string) family {
	for _, key := range []string{kind + " " + providerType, providerType} {
		if f, ok := families[key]; ok {
			return f
		}
	}
	if providerType == "" {
		return family{}
	}
	return reads(strings.ToUpper(strings.ReplaceAll(providerType, "-", "_")) + "_*")
}

func allLogins() []string {
	var all []string
	for _, f := range families {
		all = append(all, f.logins...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
