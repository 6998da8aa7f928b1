limit "security_group" {
  types = ["aws_security_group_rule"]
  key   = self.security_group_id
}

limit "security_group" {
  types = ["aws:ec2/securityGroupRule:SecurityGroupRule"]
  key   = self.securityGroupId
}
