//! The WSDL, with its schema inline so that a client needs one request for it.

use super::NAMESPACE;
use super::operations::{ALL, Operation, PRICE};

const PORT_TYPE: &str = "VehicleReservationWS";

/// `address` must be escaped.
pub fn render(address: &str) -> String {
    let each = |part: fn(&Operation) -> String| ALL.iter().map(part).collect::<String>();
    let (types, messages, operations, bindings) =
        (each(types), each(messages), each(operation), each(binding));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<definitions name="VehicleReservationService" targetNamespace="{NAMESPACE}"
    xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:tns="{NAMESPACE}"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
    xmlns:wsam="http://www.w3.org/2007/05/addressing/metadata">
  <types>
    <xs:schema targetNamespace="{NAMESPACE}" version="1.0">{types}
    </xs:schema>
  </types>{messages}
  <portType name="{PORT_TYPE}">{operations}
  </portType>
  <binding name="{PORT_TYPE}PortBinding" type="tns:{PORT_TYPE}">
    <soap:binding transport="http://schemas.xmlsoap.org/soap/http" style="document"/>{bindings}
  </binding>
  <service name="VehicleReservationService">
    <port name="{PORT_TYPE}Port" binding="tns:{PORT_TYPE}PortBinding">
      <soap:address location="{address}"/>
    </port>
  </service>
</definitions>
"#
    )
}

fn types(Operation { name, parameters, .. }: &Operation) -> String {
    let field = |name: &&str| {
        let kind = if *name == PRICE {
            r#"type="xs:double""#
        } else {
            r#"type="xs:string" minOccurs="0""#
        };
        format!("\n          <xs:element name=\"{name}\" {kind}/>")
    };
    let wrapper = |name: &str, fields: &[&str]| {
        let fields: String = fields.iter().map(field).collect();
        format!(
            r#"
      <xs:element name="{name}" type="tns:{name}"/>
      <xs:complexType name="{name}">
        <xs:sequence>{fields}
        </xs:sequence>
      </xs:complexType>"#
        )
    };
    wrapper(name, parameters) + &wrapper(&format!("{name}Response"), &["return"])
}

fn messages(Operation { name, .. }: &Operation) -> String {
    format!(
        r#"
  <message name="{name}"><part name="parameters" element="tns:{name}"/></message>
  <message name="{name}Response"><part name="parameters" element="tns:{name}Response"/></message>"#
    )
}

fn operation(Operation { name, .. }: &Operation) -> String {
    format!(
        r#"
    <operation name="{name}">
      <input wsam:Action="{NAMESPACE}{PORT_TYPE}/{name}Request" message="tns:{name}"/>
      <output wsam:Action="{NAMESPACE}{PORT_TYPE}/{name}Response" message="tns:{name}Response"/>
    </operation>"#
    )
}

fn binding(Operation { name, .. }: &Operation) -> String {
    format!(
        r#"
    <operation name="{name}">
      <soap:operation soapAction=""/>
      <input><soap:body use="literal"/></input>
      <output><soap:body use="literal"/></output>
    </operation>"#
    )
}
