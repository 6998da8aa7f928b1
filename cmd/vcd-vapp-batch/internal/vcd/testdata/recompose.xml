<RecomposeVAppParams xmlns="http://www.vmware.com/vcloud/v1.5" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1" xmlns:rasd="http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData" xmlns:vmw="http://www.vmware.com/schema/ovf" name="web app">
  <SourcedItem>
    <Source href="https://localhost:1/api/vAppTemplate/vm-base"></Source>
    <VmGeneralParams><Name>a</Name><Description>&lt;&amp;&gt;</Description></VmGeneralParams>
    <InstantiationParams>
      <ovf:VirtualHardwareSection>
        <ovf:Info></ovf:Info>
        <ovf:Item>
          <rasd:AllocationUnits>hertz * 10^6</rasd:AllocationUnits>
          <rasd:ElementName>Virtual CPUs</rasd:ElementName>
          <rasd:InstanceID>1</rasd:InstanceID>
          <rasd:ResourceType>3</rasd:ResourceType>
          <rasd:VirtualQuantity>4</rasd:VirtualQuantity>
          <vmw:CoresPerSocket>2</vmw:CoresPerSocket>
        </ovf:Item>
        <ovf:Item>
          <rasd:AllocationUnits>byte * 2^20</rasd:AllocationUnits>
          <rasd:ElementName>Memory</rasd:ElementName>
          <rasd:InstanceID>2</rasd:InstanceID>
          <rasd:ResourceType>4</rasd:ResourceType>
          <rasd:VirtualQuantity>2048</rasd:VirtualQuantity>
        </ovf:Item>
      </ovf:VirtualHardwareSection>
      <NetworkConnectionSection>
        <ovf:Info></ovf:Info>
        <PrimaryNetworkConnectionIndex>1</PrimaryNetworkConnectionIndex>
        <NetworkConnection network="none">
          <NetworkConnectionIndex>0</NetworkConnectionIndex>
          <IsConnected>false</IsConnected>
          <IpAddressAllocationMode>NONE</IpAddressAllocationMode>
        </NetworkConnection>
        <NetworkConnection network="lan">
          <NetworkConnectionIndex>1</NetworkConnectionIndex>
          <IpAddress>192.0.2.4</IpAddress>
          <IsConnected>true</IsConnected>
          <IpAddressAllocationMode>MANUAL</IpAddressAllocationMode>
          <NetworkAdapterType>VMXNET3</NetworkAdapterType>
        </NetworkConnection>
      </NetworkConnectionSection>
      <GuestCustomizationSection>
        <ovf:Info></ovf:Info>
        <Enabled>true</Enabled>
        <AdminPasswordAuto>false</AdminPasswordAuto>
        <CustomizationScript>true</CustomizationScript>
        <ComputerName>host</ComputerName>
      </GuestCustomizationSection>
      <ovf:ProductSection>
        <ovf:Info></ovf:Info>
        <ovf:Property ovf:key="k" ovf:type="string" ovf:value="v" ovf:userConfigurable="true"></ovf:Property>
      </ovf:ProductSection>
    </InstantiationParams>
    <StorageProfile href="https://localhost:1/api/vdcStorageProfile/s1"></StorageProfile>
    <ComputePolicy>
      <VmSizingPolicy href="SERVER/cloudapi/2.0.0/vdcComputePolicies/urn:s" id="urn:s"></VmSizingPolicy>
    </ComputePolicy>
  </SourcedItem>
  <AllEULAsAccepted>true</AllEULAsAccepted>
</RecomposeVAppParams>
