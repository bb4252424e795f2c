"""The words that detection looks for in names, in several languages."""

from tablekin.ingest.detection.names import vocabulary

STAFF = vocabulary("""
    employee emp staff worker agent rep salesperson salesrep salesman manager clerk cashier operator technician
    admin teacher instructor professor doctor physician nurse driver courier crew coach officer therapist clinician
    practitioner surgeon dentist mitarbeiter personal arzt employe
    salarie medecin empleado vendedor medico funcionario dipendente impiegato medewerker pracownik сотрудник 员工
    社員 従業員
""")
INDIVIDUALS = STAFF | vocabulary("""
    person individual customer cust client user member patient student pupil subscriber guest visitor passenger
    player athlete actor author applicant candidate borrower buyer seller shopper donor voter tenant resident
    citizen contact lead participant respondent policyholder cardholder holder owner rider learner volunteer
    attendee beneficiary kunde benutzer nutzer mitglied schuler utilisateur personne membre etudiant eleve
    abonne cliente usuario persona paciente alumno estudiante socio pessoa aluno utente paziente studente klant
    gebruiker persoon klient uzytkownik pacjent клиент пользователь пациент 客户 用户 会员 患者 学生 顧客 会員 ユーザー
""")
HOUSEHOLDS = vocabulary("household hh hhold hid hhid haushalt menage hogar huishouden")
STUDIED = HOUSEHOLDS | vocabulary("subject subj usubj")
"""What a study or a survey numbers."""
GROUPS = STUDIED | vocabulary("family fam couple dwelling pid case familie famille familia famiglia")
THINGS = vocabulary("""
    product item article sku stock isbn ean gtin upc barcode brand model part film movie book track album song title
    course drug concept word store shop branch office warehouse company supplier vendor merchant hospital clinic school
    manufacturer publisher campaign promotion coupon produkt artikel produit producto produto prodotto
""")
"""What many strangers have in common."""
MEASURES = vocabulary("price cost amount total score weight height quantity count rank x y z coord")
CLIENTS = INDIVIDUALS - STAFF
SUPERIORS = vocabulary("""
    manager mgr supervisor boss report chief head rep vorgesetzter chef responsable jefe gerente supervisore
""")
ROLES = SUPERIORS | vocabulary("by creator approver assignee assigned reviewer editor handler")
"""A link named so says who deals with a row, not whom it is about."""
PARTIES = vocabulary("""
    sender recipient receiver follower followee friend payer payee host referrer requester reporter winner loser
""")
OWN_KIND = SUPERIORS | vocabulary("""
    parent previous prev predecessor reply referred referrer mother father dam sire spouse padre madre pai eltern
""")

PLACES = vocabulary("""
    city town state province county region district country nation continent territory airport land stadt ort
    bundesland ville pays ciudad pais provincia cidade estado citta paese regione comune stad plaats miasto kraj
    город страна 城市 国家
""")
CLASSES = vocabulary("""
    type kind status category subcategory class genre group level tier priority reason method mode channel
    segment currency language unit role gender sex race color colour dept department weekday dayofweek dow
    cluster label flag zone typ art kategorie sprache wahrung geschlecht statut categorie langue devise sexe
    tipo categoria idioma moneda sexo stato тип статус категория 类型 状态 类别 drg cpt icd mcc naics sic
""")
CODINGS = vocabulary("icd cpt drg hcpc snomed loinc ndc meddra diag diagnosis dx mcc naics nace sic")
"""Systems of many codes, some of which look like numbers."""
CODE_LISTS = PLACES | CLASSES
IMPERSONAL = CODE_LISTS | vocabulary("""
    platform device browser format medium style theme topic size shape material flavor flavour ingredient cuisine
    measurement measure licence license rating grade stage phase step outcome result decision severity condition
    frequency period season shift term sector industry discipline sport species breed habitat position occupation
    skill feature option service activity action operation procedure amenity tariff airline carrier code lookup
""")
"""What a list may be named for, and is surely not people. They have too many names to be told by theirs."""
PUBLIC = PLACES | vocabulary("currency language sprache wahrung langue devise idioma moneda")
CONFIDENTIAL = vocabulary("""
    company organization organisation org supplier vendor partner account project campaign contract deal case
    household family employer merchant firma lieferant fournisseur entreprise empresa proveedor fornecedor
    azienda fornitore secret password credential token key setting config
""")
HOUSEKEEPING = vocabulary("update updated modified changed deleted sort order position rank active enabled default")

YEARS = vocabulary("year yr season jahr annee ano anno jaar rok год 年")
TIMES = YEARS | vocabulary("""
    date time timestamp ts t day week month quarter period hour step cycle wave visit tag woche monat datum jour
    semaine mois dia semana mes fecha giorno mese
""")
BIRTHS = vocabulary("""
    birth birthdate birthday birthyear dob born geburtsdatum geburtstag naissance nacimiento nascimento nascita
    geboortedatum urodzenia рождения 生年月日 出生日期
""")
TRAITS = BIRTHS | vocabulary("age gender sex alter geschlecht sexe sexo edad idade sesso")
RUNNING_NUMBERS = vocabulary("line seq sequence position pos index idx step ordinal item version revision linea ligne")

FREE_TEXT = vocabulary("""
    comment note remark description desc message msg text body content summary review feedback bio biography
    subject title abstract kommentar bemerkung beschreibung notiz commentaire remarque comentario descripcion
    observacion nota descricao descrizione commento opmerking omschrijving opis комментарий описание 备注 描述 備考
""")
IDENTIFIERS = vocabulary("account sku isbn ean gtin upc barcode serial hash session vin konto compte cuenta conta")
