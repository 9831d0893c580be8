"""What `diagnose` returns for a user's own model."""

from jaxbv.diagnosis.network_examination import NetworkFindings
from jaxbv.results.diagnosis import Diagnosis


class NetworkDiagnosis(NetworkFindings, Diagnosis):
    """A `Diagnosis` with `width` in place of `degree`. Its remedies include the width and the steps."""
