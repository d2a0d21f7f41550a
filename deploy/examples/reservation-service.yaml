# Vehicle reservations for three offices, over SOAP (/fe?wsdl) and JSON (/v1/openapi.json).
apiVersion: quorate.dev/v1alpha1
kind: ReplicatedReservationService
metadata:
  name: rentals
spec:
  fleet:
    - {id: MTL1001, plate: QC-SED-101, type: Sedan, price: 80}
    - {id: MTL1002, plate: QC-SED-102, type: Sedan, price: 85}
    - {id: MTL1003, plate: QC-SED-103, type: Sedan, price: 90}
    - {id: MTL2001, plate: QC-SUV-201, type: SUV, price: 120}
    - {id: MTL2002, plate: QC-SUV-202, type: SUV, price: 130}
    - {id: MTL3001, plate: QC-TRK-301, type: Truck, price: 150}
    - {id: WPG1001, plate: MB-SED-101, type: Sedan, price: 75}
    - {id: WPG1002, plate: MB-SED-102, type: Sedan, price: 80}
    - {id: WPG2001, plate: MB-SUV-201, type: SUV, price: 110}
    - {id: WPG2002, plate: MB-SUV-202, type: SUV, price: 115}
    - {id: WPG2003, plate: MB-SUV-203, type: SUV, price: 125}
    - {id: WPG3001, plate: MB-TRK-301, type: Truck, price: 140}
    - {id: WPG3002, plate: MB-TRK-302, type: Truck, price: 145}
    - {id: BNF1001, plate: AB-SED-101, type: Sedan, price: 85}
    - {id: BNF2001, plate: AB-SUV-201, type: SUV, price: 135}
    - {id: BNF2002, plate: AB-SUV-202, type: SUV, price: 145}
    - {id: BNF2003, plate: AB-SUV-203, type: SUV, price: 160}
    - {id: BNF3001, plate: AB-TRK-301, type: Truck, price: 155}
    - {id: BNF3002, plate: AB-TRK-302, type: Truck, price: 165}
    - {id: BNF3003, plate: AB-TRK-303, type: Truck, price: 180}
# Every field is optional. These are the defaults:
#
# spec:
#   replicas: 4                # 3 to 9
#   sequencers: 3              # 1 to 7
#   frontends: 2               # 1 to 16
#   offices: [MTL, WPG, BNF]
#   budget: 1000
#   crossOfficeLimit: 1
#   pricing: Flat              # or PerDay
#   fleet: []
#   clientCertificates: []     # each has a name: manager, customer, or an id such as mtlu1111
#   clientSecurity: MutualTLS  # or TLS, or Plaintext
#   faultInjection: false      # true allows `quorate fault`
#   paused: false              # true: report, but repair nothing
#   storage: {size: 8Gi}
